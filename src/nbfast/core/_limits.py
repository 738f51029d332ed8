"""The one limit on a model's size."""

MAX_ENTRIES = 2**27
FEWER_LEVELS = "use fewer bins or columns, ignore columns that are identifiers"


def check_size(table_rows: float, n_classes: int, what: str, way_out: str = FEWER_LEVELS) -> None:
    """Refuse a table of `table_rows` by `n_classes` before it is allocated."""
    if table_rows * n_classes > MAX_ENTRIES:
        raise ValueError(
            f"{what} and {n_classes:,} classes would need a table of {table_rows * n_classes:,.0f} "
            f"cells, and the limit is 2**27; {way_out}, and check that y is not an identifier"
        )
