"""Draws the tutorial's pictures: python digits_pictures.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

from nbfast import NaiveBayes

folder = Path(sys.argv[1])
pixels, digits = load_digits(return_X_y=True)
X, y, X_test = pixels[::2], digits[::2], pixels[1::2]
cuts = {pixel: [3, 7, 11] for pixel in range(64)}
model = NaiveBayes(binning=cuts).fit(X, y)


def draw_rows(name: str, rows: dict[str, np.ndarray]) -> None:
    """Ten images in each row."""
    figure = Figure(figsize=(7, 0.1 + 0.95 * len(rows)), layout="constrained")
    parts = figure.subfigures(len(rows), squeeze=False).flat
    for part, (title, images) in zip(parts, rows.items(), strict=True):
        part.suptitle(title)
        for ax, image in zip(part.subplots(1, 10), images, strict=True):
            ax.imshow(image.reshape(8, 8), cmap="gray_r", vmin=0, vmax=images.max())
            ax.set(xticks=[], yticks=[])
    figure.savefig(folder / name, dpi=110)


shades = np.searchsorted(cuts[0], pixels[:10])
draw_rows("quantised.png", {"17 shades": pixels[:10], "4 bins": shades})
mean_bins = [np.arange(4) @ model.table(pixel).values for pixel in range(64)]
draw_rows("learnt.png", {"each pixel's mean bin, by class": np.transpose(mean_bins)})

figure = Figure(figsize=(7, 2.8), layout="constrained")
ax = figure.subplots()
estimates = {
    "maximum likelihood": NaiveBayes(binning=cuts, alpha=0),
    "Laplace": model,
    "Good-Turing": NaiveBayes(binning=cuts, smoothing="good-turing"),
}
for i, (name, estimate) in enumerate(estimates.items()):
    shares = estimate.fit(X, y).table(36).values[:, 0]
    ax.bar_label(ax.bar(np.arange(4) + 0.3 * (i - 1), shares, 0.28, label=name), fmt="%.3f", size=8)
ax.set_xticks(range(4), ["0 to 3", "4 to 7", "8 to 11", "12 to 16"])
ax.set(xlabel="shade of pixel 36", ylabel="probability, given a zero", ylim=(0, 1.1))
ax.legend(frameon=False)
figure.savefig(folder / "estimates.png", dpi=110)

why = model.explain(X_test[1])
evidence = np.array([why.contributions[pixel] for pixel in range(64)]).reshape(8, 8)
figure = Figure(figsize=(5.6, 2.6), layout="constrained")
left, right = figure.subplots(1, 2, subplot_kw={"xticks": [], "yticks": []})
left.imshow(X_test[1].reshape(8, 8), cmap="gray_r")
left.set_title("the image")
strongest = abs(evidence).max()
figure.colorbar(right.imshow(evidence, cmap="RdBu", vmin=-strongest, vmax=strongest))
right.set_title(f"blue for {why.label}, red for {why.against}")
figure.savefig(folder / "decision.png", dpi=110)
