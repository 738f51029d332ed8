"""A model's estimates as tables, and the running of the scoring kernels over slices of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ._dense import Dense
from ._kernels.common import WANT_CLASS
from ._kernels.encode.encoder import Encoder
from ._kernels.estimate.parameters import densities
from ._kernels.score import batch as kernels
from ._sparse import Sparse
from ._types import Array, Floats

try:
    from ._kernels.score.first_pass import Costs, settle_entries, settle_rows
except ModuleNotFoundError:  # A vendored copy may leave this extension out.
    _FIRST_PASS_CLASSES = range(0)
else:
    _FIRST_PASS_CLASSES = range(2, 1 << 15)
_FIRST_PASS_ROWS = 64
_FIRST_PASS_WORK = 250_000  # cells times (classes + 8); with less, it does not repay its start
_CELLS_FOR_A_TABLE_ROW = 30  # as many are scored in the time that it takes to make one

ScoreSlice: TypeAlias = Callable[[slice, Array], int]
"""A function that scores a slice of rows into an array, and returns their flags."""


class Lookups(NamedTuple):
    """A table with a row for each of the encoder's slots. Each cell adds the row of its level."""

    encoder: Encoder
    table: Floats


class Gaussians(NamedTuple):
    """The columns `sources`, each of which adds log_norm - ((x - mean) * scale)^2.

    The scale is 1 / sqrt(2 * variance). A column that is the same for all classes has zeros in all
    three tables, so that it cannot drown the others. It enters only the joint probability, as a row
    of `shared`: source, mean, scale, log_norm.
    """

    sources: Array
    mean: Floats
    scale: Floats
    log_norm: Floats
    shared: Floats
    last_number: float = np.inf  # A larger value is a code of NaiveBayes, and is skipped.

    @classmethod
    def of_planes(cls, sources: Array, planes: Floats, is_shared: Array) -> "Gaussians":
        """Return Gaussians from planes of the mean, the scale and log_norm, which are modified."""
        shared = np.column_stack([sources[is_shared], *planes[:, is_shared, 0]])
        planes[:, is_shared] = 0
        return cls(sources, planes[0], planes[1], planes[2], shared)

    @classmethod
    def of_moments(cls, mean: Floats, variance: Floats, log_prior: Floats) -> "Gaussians":
        """Return the Gaussians of all the columns, from means and variances by column and class."""
        n, n_classes = mean.shape
        planes = kernels.new_table(3 * n, n_classes).reshape(3, n, -1)
        is_shared = densities(mean, variance, np.isfinite(log_prior).tobytes(), planes)
        return cls.of_planes(np.arange(n, dtype=np.intp), planes, is_shared)


@dataclass(eq=False, repr=False)
class Tables:
    """The parts of a log-posterior, of which a model has some. See `_kernels/score/tables.pxi`."""

    log_prior: Floats
    bounded: bool  # No term is infinite.
    lookups: Lookups | None = None
    gaussians: Gaussians | None = None
    linear: Floats | None = None  # Each column adds its value times its row of this.
    bias: Floats | None = None  # The scores start from this, if not from the prior.
    n_text_columns: int = 0  # These write their own scores.
    ferns: object = None  # Only NaiveBayes sets this, to the tables of its ferns.
    sparse: object = None  # Only MultinomialNB sets this, to a sparse form of `linear`.


class BatchScorer:
    """A model's tables, compiled for the kernels. `refused` has the flags of the bad values."""

    def __init__(
        self, tables: Tables, n_columns: int, refused: int, threshold: float | None = None
    ) -> None:
        self.tables = tables
        self.n_columns = n_columns
        self.n_classes = len(tables.log_prior)
        self.refused = refused
        self.kernel = kernels.KernelModel(tables, n_columns, refused, threshold)
        self.costs: dict[bool, Costs] = {}  # the first pass's tables, for sparse rows or not
        self.cells_scored = 0

    def new_output(self, n_rows: int, want: int) -> Array:
        """Return an empty array for the class ids or the scores of some rows."""
        if want == WANT_CLASS:
            return np.empty(n_rows, np.intp)
        return np.empty((n_rows, self.n_classes))

    def plan_dense(
        self, data: Dense, want: int, score_text: Callable[[slice], Floats] | None = None
    ) -> tuple[ScoreSlice, int]:
        """Return the function that scores a slice, and the number of rows in one.

        `score_text` gives what the text columns add to some rows, by column, row and class.
        """
        costs = self._first_pass(want, data.n_rows, data.n_rows * data.n_columns, is_sparse=False)

        def score_slice(rows: slice, out: Array) -> int:
            n_done, flags = settle_rows(data.as_they_lie(rows), costs, out) if costs else (0, 0)
            if n_done < len(out):
                rest = slice(rows.start + n_done, rows.stop)
                added = score_text(rest) if score_text else None
                flags |= kernels.score_rows(data.rows(rest), added, self.kernel, want, out[n_done:])
            return flags

        group = _FIRST_PASS_ROWS if costs else 8
        return score_slice, max(1, data.step(self.n_classes) // group) * group

    def plan_sparse(self, csr: Sparse, want: int) -> tuple[ScoreSlice, int]:
        """Return the function that scores a slice, and the number of rows in one."""
        costs = self._first_pass(want, csr.n_rows, len(csr.values), is_sparse=True)

        def score_slice(rows: slice, out: Array) -> int:
            n_done, flags = settle_entries(*csr.compressed(rows), costs, out) if costs else (0, 0)
            if n_done < len(out):
                rest = csr.compressed(slice(rows.start + n_done, rows.stop))
                flags |= kernels.score_entries(*rest, self.kernel, want, out[n_done:])
            return flags

        work = self.n_classes if self.tables.sparse is None else self.n_classes // 8
        return score_slice, csr.step(work)

    def _first_pass(self, want: int, n_rows: int, n_cells: int, is_sparse: bool) -> "Costs | None":
        """Return the tables of a first pass in low precision, if one pays.

        That pass decides a slice's first rows, with exactly the answers of the full one: see
        `_kernels/score/costs.pxi`. Threads that race here only make the same tables twice.
        """
        tables = self.tables
        is_small = n_rows < _FIRST_PASS_ROWS or n_cells * (self.n_classes + 8) < _FIRST_PASS_WORK
        if want != WANT_CLASS or is_small or self.n_classes not in _FIRST_PASS_CLASSES:
            return None
        has_infinite_products = tables.linear is not None and not tables.bounded
        has_codes = tables.gaussians is not None and tables.gaussians.last_number < np.inf
        is_simple = not (tables.n_text_columns or tables.ferns or tables.sparse)
        if has_infinite_products or has_codes or not is_simple:
            return None
        if is_sparse not in self.costs:
            encoder = tables.lookups.encoder if tables.lookups else None
            n_table_rows = encoder.slots if encoder else self.n_columns
            self.cells_scored += n_cells
            if self.cells_scored < _CELLS_FOR_A_TABLE_ROW * n_table_rows + 20_000:
                return None
            self.costs[is_sparse] = Costs(self.kernel, encoder, is_sparse)
        return self.costs[is_sparse] if self.costs[is_sparse].usable else None
