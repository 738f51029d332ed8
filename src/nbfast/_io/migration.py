"""Brings the tree of an older model file up to today's format. See docs/format.md."""

from .._support.typing import Tree


def from_format_1(tree: Tree) -> None:
    """In place. The tree may hold anything, so a fault may raise nearly any error."""
    if tree["class"] != "NaiveBayes":
        return
    tree["settings"].update(pairs=None, missing="skip")
    tree["statistic"]["pairs"] = []
    for column in tree["statistic"]["columns"]:
        if column["type"] == "tokens":
            column["rows"] = None
