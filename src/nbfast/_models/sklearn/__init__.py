"""The five classes that replace scikit-learn's."""
