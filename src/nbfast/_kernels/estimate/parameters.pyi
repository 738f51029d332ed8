from ..._support.typing import Array, ClassOrder, Floats

NOISE: float
VARIANCE_FLOOR: float

def laplace(
    counts: Floats,
    totals: Floats | None,
    levels: int,
    alpha: float,
    weight: float,
    table: Floats | None = ...,
) -> Floats: ...
def midpoints(low: Floats, high: Floats) -> Floats: ...
def class_moments(moments: Floats, smoothed: bool) -> tuple[Floats, Floats, Floats, Floats]: ...
def densities(mean: Floats, variance: Floats, possible: bytes, parameters: Floats) -> Array: ...
def column_density(
    moments: Floats, class_order: ClassOrder, weight: float, possible: bytes
) -> tuple[bytes, bool]: ...
