"""What a training call was given."""

from typing import Any, NamedTuple

from .._input.labels import Labels, read_labels, read_weights
from .._support.typing import Floats


class Examples(NamedTuple):
    """The arguments as they came. `classes` is that of partial_fit; `owner` names the model."""

    X: Any
    y: Any
    sample_weight: Any
    classes: Any
    threads: int
    owner: str
    may_be_shares: bool = False  # said of the weights, which are otherwise counts

    def read_targets(self, n_rows: int) -> tuple[Labels, Floats | None]:
        labels = read_labels(self.y, n_rows, self.owner, threads=self.threads)
        return labels, read_weights(self.sample_weight, n_rows)
