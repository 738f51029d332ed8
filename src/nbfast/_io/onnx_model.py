"""Writes a recipe as an ONNX model. It adds a row's terms in the order in which the kernels do."""

import json
from collections.abc import Sequence

import numpy as np
from onnx import ModelProto, helper

from .._support.typing import Scalar
from ..core._types import Array, Floats
from .lines import Lines, lines_of
from .onnx_graph import DOUBLE, INT64, Graph
from .onnx_inputs import Inputs, has_strings
from .recipe import Ferns, Gaussian, Recipe


def _add_products(graph: Graph, scores: str, factors: str, table: Floats) -> str:
    """Add each column's factors times its line of the table, where 0 times infinity is 0.

    Columns that are all 0, as most of a few rows of counts are, are left out; but not the first,
    since a Scan must have a step.
    """

    def step(body: Graph, total: str, factor: str, line: str) -> str:
        term = body.op("Where", body.op("Equal", factor, 0.0), 0.0, body.op("Mul", factor, line))
        return body.op("Add", total, term)

    op = graph.op
    n_others = op("Squeeze", graph.count(op("Not", op("Equal", factors, 0.0)), [1]), [1])
    kept = op("Or", op("Greater", n_others, 0), np.arange(len(table)) == 0)
    factors = op("Unsqueeze", op("Compress", factors, kept, axis=0), [2])
    return graph.fold(
        scores, step, (factors, DOUBLE), (op("Compress", table, kept, axis=0), DOUBLE)
    )


def _add_gaussians(inputs: Inputs, scores: str, gaussians: Sequence[Gaussian]) -> str:
    def step(body: Graph, total: str, x: str, presence: str, mean: str, scale: str) -> str:
        z = body.op("Mul", body.op("Sub", x, mean), scale)
        square = body.op("Where", body.op("Equal", presence, 0.0), 0.0, body.op("Mul", z, z))
        return body.op("Sub", total, square)

    graph, op = inputs.graph, inputs.graph.op
    columns, means, scales, log_norms = map(np.array, zip(*gaussians, strict=True))
    values, is_missing = inputs.numbers(columns.tolist(), "a Gaussian column")
    presence = op("Cast", op("Not", is_missing), to=DOUBLE)
    scores = _add_products(graph, scores, presence, log_norms)
    sequences = op("Unsqueeze", values, [2]), op("Unsqueeze", presence, [2]), means, scales
    return graph.fold(scores, step, *((x, DOUBLE) for x in sequences))


def _search(inputs: Inputs, lines: Lines, places: Sequence[int]) -> str:
    """The lines of the cells of these look-ups of numbers, by one binary search of them all."""
    op, lookups = inputs.graph.op, [lines.lookups[i] for i in places]
    keys = np.full(len(lines.bins), np.inf)  # each line's level, or the upper edge of its bin
    starts = np.array([[lines.starts[i]] for i in places])
    sizes = np.array([[len(lookup.table_rows)] for lookup in lookups])
    are_binned = np.array([[lookup.cuts is not None] for lookup in lookups])
    are_codes = np.array([[x.cuts is None and x.levels is None] for x in lookups])
    for lookup, start, size in zip(lookups, starts.flat, sizes.flat, strict=True):
        own = lookup.cuts if lookup.cuts is not None else lookup.levels or range(size)
        keys[start : start + len(own)] = own
    values, is_missing = inputs.numbers([x.column for x in lookups], "a column of numbers")
    if are_codes.any():
        values = op("Where", are_codes, op("Floor", values), values)
    key_of, found, missing = map(inputs.graph.value, (keys, starts, starts + sizes))
    for bit in reversed(range(int(sizes.max()).bit_length())):
        tried = op("Min", op("Add", found, (1 << bit) - 1), missing)
        is_beyond = op("Greater", values, op("Gather", key_of, tried))
        found = op("Where", is_beyond, op("Add", tried, 1), found)
    is_seen = op("Or", are_binned, op("Equal", values, op("Gather", key_of, found)))
    return op("Where", is_missing, missing, op("Where", is_seen, found, op("Add", missing, 1)))


def _find_lines(inputs: Inputs, lines: Lines) -> str:
    """For each look-up and each row, the line of its cell."""
    op, of_strings, of_numbers = inputs.graph.op, list[int](), list[int]()
    for i, lookup in enumerate(lines.lookups):
        (of_strings if has_strings(lookup) else of_numbers).append(i)
    found = [inputs.level_of_strings(lines.lookups[i], lines.starts[i]) for i in of_strings]
    if of_numbers:
        found.append(_search(inputs, lines, of_numbers))
    return op("Gather", op("Concat", *found, axis=0), np.argsort(of_strings + of_numbers))


def _add_lookups(inputs: Inputs, scores: str, recipe: Recipe) -> tuple[str, str]:
    """Add the look-ups and the pairs. Return the scores, and the joint bins by look-up and row."""

    def step(body: Graph, total: str, line: str) -> str:
        return body.op("Add", total, body.op("Gather", table, line))

    graph, op, lines = inputs.graph, inputs.graph.op, lines_of(recipe)
    table = np.vstack([lines.table, np.zeros(len(recipe.start))])
    found = _find_lines(inputs, lines)
    bins = op("Gather", lines.bins, found) if lines.pairs or recipe.ferns else ""
    if lines.pairs:
        firsts, seconds, strides, starts = np.array(lines.pairs).T
        a, b = op("Gather", bins, firsts), op("Gather", bins, seconds)
        cells = op("Add", op("Add", op("Mul", a, strides[:, None]), b), starts[:, None])
        cells = op("Where", op("Less", op("Min", a, b), 0), len(table) - 1, cells)
        found = op("Concat", found, cells, axis=0)
    return graph.fold(scores, step, (found, INT64)), bins


def _add_cells(graph: Graph, scores: str, bins: str, ferns: Ferns, n_turns: int) -> str:
    """Add each fern's mean over some turns, given the bins by turn, look-up and row.

    The evidence is keyed by cell * n_classes + class, since most of it is 0.
    """

    def step(body: Graph, total: str, first_key: str) -> str:
        wanted = body.op("Add", first_key, np.arange(n_classes))
        return body.op("Add", total, body.sparse_gather(keys, entries.values / n_turns, wanted))

    op, entries, n_classes = graph.op, ferns.entries, len(ferns.offsets)
    keys = (
        ferns.cells.astype(np.int64).repeat(np.diff(entries.starts)) * n_classes + entries.classes
    )
    cells = graph.value(np.arange(len(ferns.tests))[:, None])
    for places, lows, highs in ferns.tests.transpose(1, 2, 0):
        tested = op("Gather", bins, places, axis=1)
        above = op("GreaterOrEqual", tested, lows[:, None])
        passes = op("And", above, op("LessOrEqual", tested, highs[:, None]))
        cells = op("Add", op("Mul", cells, 2), op("Cast", passes, to=INT64))
    first_keys = op("Unsqueeze", op("Flatten", op("Mul", cells, n_classes), axis=2), [2])
    return graph.fold(scores, step, (first_keys, INT64))


def _add_ferns(graph: Graph, scores: str, bins: str, ferns: Ferns) -> str:
    """Add the ferns, given the bins by look-up and row. Only rows that need stand-ins get them."""
    op, has_stand_ins = graph.op, ferns.stand_ins[:, :1] >= 0
    plain = _add_cells(graph, scores, op("Unsqueeze", bins, [0]), ferns, 1)
    if not has_stand_ins.any():
        return plain
    n_unknown = op("Squeeze", graph.count(op("And", op("Less", bins, 0), has_stand_ins), [0]), [0])
    numbers = op("Range", 0, op("Size", n_unknown), 1)
    has_unknown = op("Greater", n_unknown, 0)
    # The first row is always among them, so that no tensor is empty.
    rows = op("Compress", numbers, op("Or", has_unknown, op("Equal", numbers, 0)), axis=0)
    given = op("Gather", bins, rows, axis=1)
    filled = op("Where", op("Less", given, 0), ferns.stand_ins.T[:, :, None], given)
    averaged = _add_cells(
        graph, op("Gather", scores, rows), filled, ferns, ferns.stand_ins.shape[1]
    )
    averaged = op("ScatterND", plain, op("Unsqueeze", rows, [1]), averaged)
    return op("Where", op("Unsqueeze", has_unknown, [1]), averaged, plain)


def _scores(inputs: Inputs, recipe: Recipe) -> str:
    op, n = inputs.graph.op, len(recipe.labels)
    n_rows = op("Shape", inputs.names[0], end=1)
    scores = op("Expand", recipe.start, op("Concat", n_rows, [len(recipe.start)], axis=0))
    if recipe.gaussians:
        scores = _add_gaussians(inputs, scores, recipe.gaussians)
    if recipe.lookups:
        scores, bins = _add_lookups(inputs, scores, recipe)
    if recipe.ferns:
        scores = op("Add", scores, recipe.ferns.offsets)
        if len(recipe.ferns.cells):
            scores = _add_ferns(inputs.graph, scores, bins, recipe.ferns)
    if len(recipe.linear):
        factors, _ = inputs.numbers(range(len(recipe.linear)), "a column")
        if recipe.threshold is not None:
            factors = op("Cast", op("Greater", factors, float(recipe.threshold)), to=DOUBLE)
        scores = _add_products(inputs.graph, scores, factors, recipe.linear)
    if len(recipe.start) == n:
        return scores
    first, second = (op("Slice", scores, [start], [start + n], [1]) for start in (0, n))
    return op("Where", op("Less", second, 0.0), -np.inf, first)


def _finite_at_best(graph: Graph, scores: str, recipe: Recipe) -> str:
    """Scores that Softmax takes.

    A row for which all classes are impossible gets the prior. Classes that are certain share alike.
    """
    op = graph.op
    best = op("GatherElements", scores, op("ArgMax", scores, axis=1), axis=1)
    overflows = op("IsNaN", scores)
    overflows = op("Or", overflows, op("IsInf", best)) if recipe.bounded else overflows
    graph.refuse(overflows, "a row's score overflows")
    certain = op("Where", op("Equal", scores, np.inf), 0.0, -np.inf)
    scores = op("Where", op("Equal", best, np.inf), certain, scores)
    return graph.checked(op("Where", op("Equal", best, -np.inf), recipe.log_prior, scores))


def _labels(labels: Sequence[Scalar]) -> Array:
    """As strings, unless they are all booleans, all int64s or all doubles."""
    array = np.array(labels)
    if array.dtype.kind in "bif" and array.tolist() == list(labels):
        return array.astype(np.int64) if array.dtype.kind == "i" else array
    return np.array(list(map(str, labels)), object)


def write_onnx(recipe: Recipe) -> ModelProto:
    inputs, labels, names = Inputs(recipe), _labels(recipe.labels), []
    for name in ("label", "probabilities"):
        while name in inputs.names:
            name += "_"
        names.append(name)
    graph, op = inputs.graph, inputs.graph.op
    scores = _finite_at_best(graph, _scores(inputs, recipe), recipe)
    op("Gather", labels, op("ArgMax", scores, axis=1, keepdims=0), output=names[0])
    op("Softmax", scores, axis=1, output=names[1])
    outputs = [
        helper.make_tensor_value_info(
            names[0], helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]
        ),
        helper.make_tensor_value_info(names[1], DOUBLE, ["rows", len(labels)]),
    ]
    model = graph.model(inputs.declarations, outputs)
    helper.set_model_props(model, {"classes": json.dumps(labels.tolist())})
    return model
