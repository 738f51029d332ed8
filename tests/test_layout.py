"""The shape of the package, as docs/CONTRIBUTING.md describes it."""

import ast
import re
from pathlib import Path

from support import MODELS

import nbfast

PACKAGE = Path(nbfast.__path__[0])
MAP = (Path(__file__).parents[1] / "docs/CONTRIBUTING.md").read_text(encoding="utf-8")
ORDER = re.findall(r"^\| `(_\w+)/` \|", MAP, re.MULTILINE)


def imports(path):
    """The top-level names within the package that a file imports from."""
    folders = path.relative_to(PACKAGE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = folders[: len(folders) - node.level + 1]
            for alias in node.names:
                yield [*base, *(node.module or alias.name).split(".")][0]


def test_the_map_has_every_folder():
    assert sorted(ORDER) == sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))


def test_imports_between_the_folders_run_one_way():
    for rank, folder in enumerate(ORDER):
        for path in (PACKAGE / folder).rglob("*.py*"):
            if path.suffix in (".py", ".pyi"):
                assert set(imports(path)) <= {"_version", *ORDER[: rank + 1]}, path


def test_no_included_file_includes_another():
    for path in PACKAGE.glob("_kernels/**/*.px[id]"):
        assert not re.search("^include ", path.read_text(encoding="utf-8"), re.MULTILINE), path


def test_a_model_is_two_classes_from_the_top():
    assert {len(cls.__mro__) for cls in MODELS} == {4}  # with itself and object


def test_type_checkers_see_the_public_names():
    stub = (PACKAGE / "__init__.pyi").read_text(encoding="utf-8")
    assert set(re.findall(r" as (\w+)", stub)) == {*nbfast.__all__, "dask", "export", "__version__"}
