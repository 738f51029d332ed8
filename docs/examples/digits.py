"""Classify 8x8 handwritten digits, from the copy that scikit-learn ships."""

from sklearn.datasets import load_digits

from nbfast import NaiveBayes

X, y = load_digits(return_X_y=True)
model = NaiveBayes().fit(X[::2], y[::2])
print(f"accuracy on {len(y[1::2])} held-out digits: {model.score(X[1::2], y[1::2]):.1%}")
