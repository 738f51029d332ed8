"""Runs exported models on rows, which are dicts with the same keys, for labels and joints."""

import contextlib
import ctypes
import os
import platform
import shutil
import sqlite3
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
import pytest
from support import close

from nbfast import export

SQL = ["sqlite", "duckdb", *["postgresql"] * ("NBFAST_POSTGRES" in os.environ)]
ENGINES = [*SQL, "c", "onnx"]
# On Windows, `platform.machine` names the processor even to a Python that is emulated on it.
PLATFORM = sysconfig.get_platform() if os.name == "nt" else platform.machine()
TYPES = {str: "TEXT", bool: "BOOLEAN", int: "BIGINT", float: "FLOAT8"}


def connect(dialect):
    if dialect == "postgresql":
        import psycopg

        return psycopg.connect(os.environ["NBFAST_POSTGRES"], cursor_factory=psycopg.RawCursor)
    return (sqlite3 if dialect == "sqlite" else pytest.importorskip("duckdb")).connect(":memory:")


def quoted(name):
    return '"' + str(name).replace('"', '""') + '"'


def column_type(cells):
    """None for a column of mixed types, which only SQLite takes."""
    types = list(dict.fromkeys(TYPES[type(cell)] for cell in cells if cell is not None)) or ["TEXT"]
    return "" if "TEXT" in types and len(types) > 1 else types[0]


def run_sql(model, rows, dialect, table="rows"):
    types = {key: column_type([row[key] for row in rows]) for key in rows[0]}
    columns = ", ".join(f"{quoted(key)} {kind}" for key, kind in types.items())
    with contextlib.closing(connect(dialect)) as database:
        database.execute(f'CREATE TEMP TABLE {quoted(table)} ("row number" INTEGER, {columns})')
        width, step = len(types) + 1, max(1, 900 // (len(types) + 1))
        for first in range(0, len(rows), step):
            cells = [
                x
                for i, row in enumerate(rows[first : first + step], first)
                for x in (i, *row.values())
            ]
            marks = [f"${i + 1}" if dialect == "postgresql" else "?" for i in range(len(cells))]
            values = "), (".join(
                ", ".join(marks[i : i + width]) for i in range(0, len(cells), width)
            )
            database.execute(f"INSERT INTO {quoted(table)} VALUES ({values})", cells)
        query = export.to_sql(model, table, dialect, keep=["row number"])
        found = sorted(database.execute(query).fetchall())
    return [line[1] for line in found], np.array([line[2:] for line in found], float)


class Cell(ctypes.Structure):
    _fields_ = (("number", ctypes.c_double), ("text", ctypes.c_char_p), ("size", ctypes.c_size_t))


def as_cell(value):
    if isinstance(value, str):
        text = value.encode("utf-8", "surrogatepass")
        return Cell(0, text, len(text) * ("\0" in value))
    return Cell(np.nan if value is None else value, None, 0)


def run_c(model, rows):
    compiler = shutil.which(os.environ.get("CC", "cc")) or pytest.skip("there is no C compiler")
    target = subprocess.run([compiler, "-dumpmachine"], capture_output=True, text=True).stdout
    if target.startswith(("aarch64", "arm64")) != ("arm64" in PLATFORM or "aarch64" in PLATFORM):
        pytest.skip(f"the C compiler builds for {target.strip()}, which this Python cannot load")
    # Windows does not delete a library that is loaded.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "m.c").write_text(export.to_c(model, "m"), encoding="ascii")
        flags = "-std=c99 -O2 -Wall -Wextra -Werror -shared -fPIC m.c -o m.so"
        subprocess.run([compiler, *flags.split()], cwd=folder, check=True)
        library = ctypes.CDLL(str(Path(folder, "m.so")))
    columns = model.scorer().columns
    labels, joint = [], np.full((len(rows), len(model.classes_)), np.nan)
    for row, line in zip(rows, joint, strict=True):
        cells = (Cell * len(row))(*(as_cell(row[key]) for key in columns))
        place = library.m_predict(cells, ctypes.c_void_p(line.ctypes.data))
        labels.append(None if place < 0 else model.classes_.tolist()[place])
    return labels, joint


def onnx_session(model):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    graph, options = export.to_onnx(model), runtime.SessionOptions()
    onnx.checker.check_model(graph, full_check=True)
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return runtime.InferenceSession(graph.SerializeToString(), options)


def run_onnx(model, rows):
    """The labels and the probabilities."""
    session, columns = onnx_session(model), model.scorer().columns
    by_name, feed = {str(x): [x] for x in columns}, {}
    for wanted in session.get_inputs():
        cells = [[row[key] for key in by_name.get(wanted.name, columns)] for row in rows]
        if wanted.type == "tensor(string)":
            cells = [["" if x is None or x != x else str(x) for x in line] for line in cells]
        feed[wanted.name] = np.array(cells, object if "string" in wanted.type else float)
    labels, probabilities = session.run(None, feed)
    return labels.tolist(), probabilities


def run(model, rows, engine):
    return run_c(model, rows) if engine == "c" else run_sql(model, rows, engine)


def check(model, rows, engine):
    """The export gives the model's own answers."""
    if engine == "onnx":
        labels, probabilities = run_onnx(model, rows)
        close(probabilities, model.predict_proba(rows))
    else:
        labels, joint = run(model, rows, engine)
        close(joint, model.predict_joint_log_proba(rows))
    assert labels == model.predict(rows).tolist()
