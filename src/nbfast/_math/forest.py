"""Maximum spanning forests, by Kruskal's method."""

import numpy as np

from .._support.typing import Floats


def spanning_forests(gains: Floats, least: float, count: int) -> list[tuple[int, int]]:
    """The edges (i, j), with i < j, of `count` forests, each made of what those before it left.

    gains[j, i] is an edge's gain, and only those above `least` are taken.
    """
    seconds, firsts = np.nonzero(gains > least)
    order = np.argsort(-gains[seconds, firsts], kind="stable")
    forests = [list(range(len(gains))) for _ in range(count)]  # each node's tree
    edges = []
    for i, j in zip(firsts[order].tolist(), seconds[order].tolist(), strict=True):
        for trees in forests:
            kept, joined = trees[i], trees[j]
            if kept != joined:
                trees[:] = [kept if tree == joined else tree for tree in trees]
                edges.append((i, j))
                break
    return edges
