"""The shape of the package, as docs/CONTRIBUTING.md describes it."""

import ast
import inspect
import pickle
import re
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path

from support import MODELS

import nbfast

PACKAGE = Path(nbfast.__path__[0])
MAP = (Path(__file__).parents[2] / "docs/CONTRIBUTING.md").read_text(encoding="utf-8")
ORDER = re.findall(r"^\| `(\w+)/` \|", MAP, re.MULTILINE)


def imports(path):
    """The top-level names within the package that a file imports from."""
    folders = path.relative_to(PACKAGE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = folders[: len(folders) - node.level + 1]
            for alias in node.names:
                yield [*base, *(node.module or alias.name).split(".")][0]


def imported_files(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for file in (source, *(source / alias.name for alias in node.names)):
                if file.with_suffix(".py").exists():
                    yield file.with_suffix(".py")


def test_the_map_has_every_folder():
    assert sorted(ORDER) == sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))


def test_imports_between_the_folders_run_one_way():
    for rank, folder in enumerate(ORDER):
        for path in (PACKAGE / folder).rglob("*.py*"):
            if path.suffix in (".py", ".pyi"):
                assert set(imports(path)) <= {"_version", "_new_model", *ORDER[: rank + 1]}, path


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
