"""Every example in the docs and the docstrings runs, and prints what it says."""

import doctest
import inspect
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from support import MODELS, python

import nbfast

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS = {
    "sklearn": r"sklearn|get_metadata_routing",
    "pandas": r"import pandas",
    "dask": r"import dask",
    "matplotlib": r"import matplotlib|\.plot\(",
    "scipy": r'="fit"',
    "tqdm": r"import tqdm",
    "filelock": r"from filelock",
    "mlflow": r"import mlflow",
    "onnx": r"to_onnx",
    "onnxruntime": r"to_onnx",
    "duckdb": r"import duckdb",
    "polars": r"import duckdb, polars",
}
LOWEST = {"polars": "1.34", "duckdb": "1.5", "mlflow": "3"}  # that the examples need


def public_members(cls, sort):
    names = (name for name in dir(cls) if not name.startswith("_"))
    return {name: getattr(cls, name) for name in names if sort(getattr(cls, name))}


def public_callables():
    things = [getattr(nbfast, name) for name in nbfast.__all__]
    things += [
        nbfast.dask.fit,
        nbfast.dask.predict,
        *map(vars(nbfast.export).get, nbfast.export.__all__),
    ]
    for cls in (*MODELS, nbfast.Scorer, nbfast.Scorecard, nbfast.Explanation):
        things += public_members(cls, callable).values()
    return {f"{thing.__module__}.{thing.__qualname__}": thing for thing in things}


THINGS = public_callables()


def listed(thing, section):
    """The names in one section of a docstring."""
    found = re.search(rf"^{section}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(thing), re.M | re.S)
    lines = re.findall(r"^[\w*][\w, *]*", found[1] if found else "", re.M)
    return {name for line in lines for name in re.findall(r"\w+", line)}


def run(text, name, names=()):
    code = "\n".join(example.source for example in doctest.DocTestParser().get_examples(text))
    for package, sign in NEEDS.items():
        if re.search(sign, code):
            pytest.importorskip(package, LOWEST.get(package))
    test = doctest.DocTestParser().get_doctest(text, dict(names), name, name, 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert not result.failed
    return result.attempted


@pytest.mark.parametrize("name", THINGS)
def test_every_docstring_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(THINGS[name].__doc__, name)


@pytest.mark.parametrize("name", nbfast.core.__all__)
def test_every_docstring_of_the_core_has_an_example_that_runs(name):
    names = {"np": np, **vars(nbfast.core)}
    assert run(names[name].__doc__, name, names)


def test_docstrings_list_every_parameter():
    made_by_models = (
        nbfast.Scorer,
        nbfast.Scorecard,
        nbfast.Explanation,
        nbfast.CellError,
        nbfast.LevelTable,
    )
    for name, thing in THINGS.items():
        if thing not in made_by_models:
            parameters = set(inspect.signature(thing).parameters) - {"self"}
            assert listed(thing, "Parameters") == parameters, name


@pytest.mark.parametrize("cls", [*MODELS, nbfast.Scorer])
def test_docstrings_list_every_attribute(cls):
    assert listed(cls, "Attributes") == set(public_members(cls, lambda x: not callable(x)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    assert "```python" not in text, "write examples as ```pycon, so that they run"
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    run("\n".join(re.findall(r"```pycon\n(.*?)```", text, re.DOTALL)), page.name)


def test_each_line_of_which_model_runs():
    pd = pytest.importorskip("pandas")
    pytest.importorskip("scipy")
    frame = pd.DataFrame({"x": range(200), "label": ["low"] * 100 + ["high"] * 100})
    X, y = frame[["x"]], frame["label"]
    names = {"X": X, "y": y, "messages": y, "row": {"x": 0}, "label": "low", "batches": [frame]}
    text = (ROOT / "docs/choosing.md").read_text(encoding="utf-8")
    lines = re.findall(r"\| `(NaiveBayes.*)` \|", text)
    assert len(lines) == text.count("`NaiveBayes(") > 0
    for line in lines:
        model = eval(line, {"NaiveBayes": nbfast.NaiveBayes, **names})
        assert model.predict_one("low" if "messages" in line else {"x": 0}) == "low"


def test_the_digits_example():
    pytest.importorskip("sklearn")
    assert float(re.findall(r"([\d.]+)%", python(ROOT / "docs/examples/digits.py"))[0]) > 85


def test_the_core_gives_the_tutorials_accuracies():
    pytest.importorskip("sklearn")
    percents = re.findall(r"([\d.]+)%", python(ROOT / "docs/examples/core_digits.py"))
    accuracies = [round(float(percent) / 100, 3) for percent in percents]
    assert f"\n{accuracies}\n" in (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")


def test_the_tutorials_pictures_can_be_drawn(tmp_path):
    pytest.importorskip("sklearn")
    pytest.importorskip("matplotlib")
    python(ROOT / "docs/examples/digits_pictures.py", tmp_path)
    drawn, shown = ({path.name for path in x.iterdir()} for x in (tmp_path, ROOT / "docs/images"))
    assert drawn == shown


def test_the_reference_has_every_public_name():
    reference = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("docs/api/*.rst"))
    names = set(re.findall(r"^\.\. auto\w+:: ([\w.]+)", reference, re.M))
    wanted = {
        *nbfast.__all__,
        *(f"core.{name}" for name in nbfast.core.__all__),
        "dask.fit",
        "dask.predict",
        *(f"export.{x}" for x in nbfast.export.__all__),
    }
    wanted |= {f"NaiveBayes.{name}" for name in public_members(nbfast.NaiveBayes, callable)}
    assert names == {f"nbfast.{name}" for name in wanted}


def test_the_csv_example(tmp_path):
    pytest.importorskip("pandas")
    examples = ROOT / "docs/examples"
    printed = python(examples / "from_csv.py", examples / "orders.csv", "returned", tmp_path / "m")
    assert printed in (ROOT / "docs/tables.md").read_text(encoding="utf-8")
    assert nbfast.load(tmp_path / "m").predict_one({"item": "book"}) == "no"


@pytest.mark.parametrize(
    ("resaved", "cause"),
    [
        (lambda text: text.encode("utf-8-sig").replace(b"\n", b"\r\n"), None),
        (lambda text: text.replace("\n", ",\n").encode(), None),
        (lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1).encode(), None),
        (lambda text: text.encode("utf-16"), "not UTF-8"),
        (lambda text: text.replace("lamp", "lámp").encode("cp1252"), "not UTF-8"),
        (lambda text: text.replace(",", ";").encode(), None),
        (lambda text: text.replace(",", "\t").encode(), None),
        (lambda text: b"", "cannot be read"),
        (lambda text: f"sep=,\n{text}".encode(), "Excel's sep= line"),
    ],
)
def test_the_csv_example_on_a_file_that_was_saved_otherwise(resaved, cause, tmp_path):
    pytest.importorskip("pandas")
    examples, path = ROOT / "docs/examples", tmp_path / "orders.csv"
    path.write_bytes(resaved((examples / "orders.csv").read_text(encoding="utf-8")))
    command = [sys.executable, examples / "from_csv.py", path, "returned", tmp_path / "m"]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if cause:
        assert cause in done.stderr and "Traceback" not in done.stderr
    else:
        assert done.stdout and done.stdout in (ROOT / "docs/tables.md").read_text(encoding="utf-8")


def test_two_workers_of_the_serving_example_keep_every_correction(tmp_path):
    pytest.importorskip("filelock")
    examples = doctest.DocTestParser().get_examples((ROOT / "docs/serving.md").read_text("utf-8"))
    program = "import nbfast\n" + "".join(x.source for x in examples if "FileLock" in x.source)
    program += "print(flush=True); input()\nfor i in range(50): correct({'age': i}, 'rent')"
    nbfast.NaiveBayes().fit([{"age": 23}, {"age": 52}], ["rent", "own"]).save(tmp_path / "home.nbf")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [
        subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, **pipes) for _ in "12"
    ]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:  # so that they start together
        worker.stdin.write(b"\n")
        worker.stdin.flush()
    for worker in workers:
        worker.communicate()
    assert nbfast.load(tmp_path / "home.nbf").class_count_.tolist() == [1, 101]


def test_the_description_for_pypi_has_no_relative_link(tmp_path):
    if not (ROOT / ".ci").exists():
        pytest.skip("an sdist has been described already")
    for name in ("README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    python(ROOT / ".ci/describe.py", "https://example.org/nbfast", "v1", cwd=tmp_path)
    text = (tmp_path / "README.md").read_text("utf-8")
    links = re.findall(r"\]\((.*?)\)", text)
    assert links and all(x.startswith("https://example.org/nbfast/blob/v1/") for x in links)
    assert "not on PyPI" not in text
    project = tomllib.loads((tmp_path / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["urls"]["Source"] == "https://example.org/nbfast"
