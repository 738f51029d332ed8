"""When `predict` makes a first pass in low precision, with `_kernels/score/first_pass.pyx`."""

from .._kernels.score.first_pass import Costs
from .compiled import CompiledModel

_LEAST_ROWS = 64
_CLASSES = range(5, 1 << 20)
"""Up to four classes fit one vector of float64, so a narrower type saves nothing."""
_CELLS_FOR_A_LINE = 30
"""To make one line of the first pass's tables takes about as long as to score this many cells."""


def costs_for(model: CompiledModel, n_rows: int, n_cells: int, sparse: bool) -> Costs | None:
    """The tables for a batch, or None. They are made once enough cells have been scored."""
    tables = model.tables
    if n_rows < _LEAST_ROWS or tables.n_texts or len(model.classes) not in _CLASSES:
        return None
    if tables.linear is not None and not tables.bounded:
        return None
    if sparse not in model.costs:
        encoder = None if tables.lookups is None else tables.lookups.encoder
        lines = model.format.schema.size if encoder is None else encoder.slots
        model.cells_scored += n_cells
        if model.cells_scored < _CELLS_FOR_A_LINE * lines + 20_000:
            return None
        model.costs[sparse] = Costs(model.kernel, encoder, sparse)
    return model.costs[sparse] if model.costs[sparse].usable else None
