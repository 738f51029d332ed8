"""A fitted model as SQL, as C or as ONNX, for scoring where Python is not."""

import re as _re
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any
from typing import Literal as _Literal

from ._export import c_source as _c_source
from ._export import recipe as _recipes
from ._export import sql as _sql
from ._model import checks as _check
from ._model.model import Model as _Model
from ._model.model import check_model as _check_model

if _TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["to_c", "to_onnx", "to_sql"]


def _recipe(model: _Model) -> _recipes.Recipe:
    """Check that a model is a fitted one of ours, and return the numbers that an export needs."""
    _check_model(model)
    return _recipes.recipe_of(model._compiled())


def to_sql(
    model: _Model,
    table: str | tuple[str, ...],
    dialect: _Literal["sqlite", "duckdb", "postgresql"] = "sqlite",
    keep: _Any = (),
) -> str:
    """Return a SELECT that scores every row of a table.

    Its columns are those in `keep`; then ``predicted_label``; then ``log_joint_0``,
    ``log_joint_1``, ..., the joint log-probabilities in the order of ``classes_``.

    Parameters
    ----------
    model : any fitted nbfast model without text or dates
    table : str or tuple of str
        The name of a table or view with the model's columns. It is quoted, so give a name with a
        schema as ``("schema", "table")``.
    dialect : {"sqlite", "duckdb", "postgresql"}, default="sqlite"
    keep : list of str, default=()
        Columns of the table to pass through. The rows come in no set order, so keep a key.

    Returns
    -------
    query : str

    Raises
    ------
    ValueError
        If the model has text, dates, ferns, or numbers with units or separators, or is larger than
        a query may be.

    Examples
    --------
    >>> import sqlite3, nbfast
    >>> model = nbfast.NaiveBayes().fit([{"sky": "sun"}, {"sky": "rain"}], ["out", "in"])
    >>> database = sqlite3.connect(":memory:")
    >>> _ = database.execute("CREATE TABLE days AS SELECT 7 AS id, 'rain' AS sky")
    >>> database.execute(nbfast.export.to_sql(model, "days", keep=["id"])).fetchone()[:2]
    (7, 'in')
    >>> database.close()
    """
    parts = table if isinstance(table, tuple) else (table,)
    if not parts or not all(isinstance(part, str) for part in parts):
        raise _check.invalid("table", table, "a name, or a tuple of a schema and a name")
    spelling = _sql.DIALECTS[_check.choice("dialect", dialect, tuple(_sql.DIALECTS))]
    kept: _Any = _check.scalars("keep", [keep] if isinstance(keep, str) else keep)
    recipe = _recipe(model)
    if recipe.ferns is not None:
        raise ValueError("ferns are too many look-ups for a query; use to_c or to_onnx, or pairs")
    return _sql.write_sql(recipe, parts, kept, spelling)


def to_c(model: _Model, name: str = "model") -> str:
    """Return one C99 file that scores a row, and needs only the C library.

    The comment at its top says how to call it.

    Parameters
    ----------
    model : any fitted nbfast model without text or dates
    name : str, default="model"
        Begins every name in the file, so that a program can hold several models.

    Returns
    -------
    source : str

    Raises
    ------
    ValueError
        If the model has text, dates, or numbers with units or separators, or is too large, or if
        `name` is no name in C.

    Examples
    --------
    >>> import nbfast
    >>> model = nbfast.GaussianNB().fit([[1.0], [2.0], [8.0], [9.0]], [0, 0, 1, 1])
    >>> "int size_predict(const size_cell *row, double *joint)" in nbfast.export.to_c(model, "size")
    True
    """
    if not isinstance(name, str) or not _re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise _check.invalid("name", name, "a letter followed by letters, digits or _")
    return _c_source.write_c(_recipe(model), name)


def to_onnx(model: _Model) -> "ModelProto":
    """Return an ONNX model of standard operators, which computes in float64.

    A model of named columns has an input of shape (rows, 1) for each that it reads, by name: of
    doubles, or of strings if the column has them. Any other has one input, ``X``. The outputs are
    ``label`` and ``probabilities``, in the order of ``classes_``.

    Parameters
    ----------
    model : any fitted nbfast model without text or dates

    Returns
    -------
    model : onnx.ModelProto

    Raises
    ------
    ImportError
        If onnx is not installed.
    ValueError
        If the model has text, dates, or numbers with units or separators, or is too large.

    Examples
    --------
    >>> import nbfast, onnxruntime
    >>> model = nbfast.NaiveBayes().fit([{"sky": "sun"}, {"sky": "rain"}], ["out", "in"])
    >>> session = onnxruntime.InferenceSession(nbfast.export.to_onnx(model).SerializeToString())
    >>> session.run(["label"], {"sky": [["rain"], ["sun"]]})[0].tolist()
    ['in', 'out']
    """
    try:
        import onnx  # noqa: F401
    except ImportError as error:
        raise ImportError("to_onnx needs onnx; run: pip install onnx") from error
    from ._export.onnx_model import write_onnx

    return write_onnx(_recipe(model))
