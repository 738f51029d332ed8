"""Classify 8x8 handwritten digits with the core alone: quantise, count, estimate and decide."""

from sklearn.datasets import load_digits

from nbfast import core

pixels, digits = load_digits(return_X_y=True)
shades = core.quantise(pixels, cuts=[[3, 7, 11]] * 64)
X, y = shades[::2], digits[::2]
X_test, y_test = shades[1::2], digits[1::2]

log_prior = core.log_laplace(core.count_classes(y, n_classes=10))
counts = core.count_levels(X, y, n_classes=10, n_levels=4)

for name, estimate in [
    ("maximum likelihood", core.log_maximum_likelihood),
    ("Laplace", core.log_laplace),
    ("Good-Turing", core.log_good_turing),
]:
    model = core.CategoricalModel(log_prior, [estimate(table) for table in counts])
    print(f"{name}: {(model.predict(X_test) == y_test).mean():.1%}")
