"""Every example in the docs and the docstrings runs, and prints what it says."""

import doctest
import re
import shutil
from pathlib import Path

import pytest
from support import python

import nbfast

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
THINGS = [getattr(nbfast, name) for name in nbfast.__all__]
THINGS += [nbfast.dask.fit, nbfast.dask.predict, nbfast.export.to_sql, nbfast.export.to_c]


def run(text, name):
    for package in re.findall(r">>> (?:from|import) (sklearn|pandas|dask|matplotlib)", text):
        pytest.importorskip(package)
    if '="fit")' in text:
        pytest.importorskip("scipy")
    test = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert not result.failed
    return result.attempted


@pytest.mark.parametrize("thing", THINGS, ids=lambda thing: thing.__name__)
def test_docstrings(thing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(thing.__doc__, thing.__name__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    assert "```python" not in text, "write examples as ```pycon, so that they run"
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    run("\n".join(re.findall(r"```pycon\n(.*?)```", text, re.DOTALL)), page.name)


def test_the_digits_example():
    pytest.importorskip("sklearn")
    assert float(re.findall(r"([\d.]+)%", python(ROOT / "docs/examples/digits.py"))[0]) > 85


def test_the_csv_example(tmp_path):
    pytest.importorskip("pandas")
    examples = ROOT / "docs/examples"
    printed = python(examples / "from_csv.py", examples / "orders.csv", "returned", tmp_path / "m")
    assert printed in (ROOT / "docs/tables.md").read_text(encoding="utf-8")
    assert nbfast.load(tmp_path / "m").predict_one({"item": "book"}) == "no"
