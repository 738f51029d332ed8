"""The five classes that stand in for scikit-learn's."""
