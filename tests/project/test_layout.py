"""The shape of the package, as docs/CONTRIBUTING.md describes it."""

import ast
import inspect
import pickle
import re
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path

from support import MODELS, python

import nbfast

PACKAGE = Path(nbfast.__path__[0])
MAP = (Path(__file__).parents[2] / "docs/CONTRIBUTING.md").read_text(encoding="utf-8")
ORDER = re.findall(r"^\| `(\w+)/` \|", MAP, re.MULTILINE)


OPTIONAL = ORDER[-4:]


def running_imports(node, in_function=False):
    """Yield each relative import that can run, and whether it waits inside a function."""
    if isinstance(node, ast.ImportFrom) and node.level:
        yield node, in_function
    elif not (isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)):
        for child in ast.iter_child_nodes(node):
            yield from running_imports(child, in_function or isinstance(node, ast.FunctionDef))


def imports(path):
    """Yield the path of each name that a file imports, but for optional features that wait."""
    folders = path.relative_to(PACKAGE).parts[:-1]
    for node, waits in running_imports(ast.parse(path.read_text(encoding="utf-8"))):
        module = [
            *folders[: len(folders) - node.level + 1],
            *filter(None, (node.module or "").split(".")),
        ]
        for alias in node.names:
            parts = [*module, alias.name]
            if not (waits and parts[0] in OPTIONAL):
                yield parts


def imported_files(path):
    for parts in imports(path):
        files = (PACKAGE.joinpath(*x).with_suffix(".py") for x in (parts, parts[:-1]))
        yield from filter(Path.is_file, files)


def test_the_map_has_every_folder():
    assert sorted(ORDER) == sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))


def test_imports_between_the_folders_run_one_way():
    for rank, folder in enumerate(ORDER):
        for path in (PACKAGE / folder).rglob("*.py*"):
            if path.suffix in (".py", ".pyi"):
                assert {parts[0] for parts in imports(path)} <= {
                    "_version",
                    "_new_model",
                    *ORDER[: rank + 1],
                }, path


def test_a_plain_model_loads_no_optional_feature():
    program = "import sys, nbfast; nbfast.{}().fit([[0]], [0]).predict([[0]]); print(*sys.modules)"
    for name, unneeded in (("NaiveBayes", "_sklearn"), ("MultinomialNB", "_table")):
        loaded = python("-c", program.format(name)).split()
        assert "nbfast._model" in loaded
        assert not {f"nbfast.{folder}" for folder in (*OPTIONAL, unneeded)} & set(loaded)


def test_the_core_is_small():
    sources = [path.read_text(encoding="utf-8") for path in PACKAGE.glob("core/**/*.py")]
    assert 0 < sum(source.count("\n") for source in sources) <= 1200


def test_no_included_file_includes_another():
    for path in PACKAGE.glob("**/_kernels/**/*.px[id]"):
        assert not re.search("^include ", path.read_text(encoding="utf-8"), re.MULTILINE), path


def test_no_files_import_each_other_in_a_circle():
    graph = {path: set(imported_files(path)) for path in PACKAGE.glob("*/**/*.py")}
    assert any(graph.values())
    TopologicalSorter(graph).prepare()


def test_an_editor_finds_every_public_class_and_method():
    classes = [x for x in map(partial(getattr, nbfast), nbfast.__all__) if inspect.isclass(x)]
    for cls in classes:
        assert inspect.getsource(cls).startswith(f"class {cls.__name__}")
    for cls in MODELS:
        assert issubclass(cls, nbfast.Model)
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            assert name.startswith("_") or method.__qualname__.endswith(f".{name}")


def test_a_pickle_names_no_private_module():
    for cls in MODELS:
        model = cls().fit([[0], [1]], [0, 1])
        assert b"nbfast." not in pickle.dumps([model, model.scorer(), cls()])


def test_type_checkers_see_the_public_names():
    stub = (PACKAGE / "__init__.pyi").read_text(encoding="utf-8")
    assert set(re.findall(r" as (\w+)", stub)) == {
        *nbfast.__all__,
        "core",
        "dask",
        "export",
        "__version__",
    }
