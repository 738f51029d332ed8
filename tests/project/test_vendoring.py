"""Both ways of carrying nbfast inside another package, beside an installed one."""

import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
from support import python

import nbfast

BESIDE = """
import pickle, sys
{}
vendored = host._vendor.nbfast
ours, theirs = nbfast.NaiveBayes(kinds="text").fit(["aa", "bb"], [0, 1]), host.spam_filter()
for package, model in ((nbfast, ours), (vendored, theirs)):
    prefix = package.__name__
    assert type(model) is package.NaiveBayes and type(model).__module__.startswith(prefix + ".")
    assert type(pickle.loads(pickle.dumps(model.scorer()))) is package.Scorer
    for name, module in list(sys.modules.items()):
        if name.startswith(prefix + "."):
            assert module.__file__.startswith(package.__path__[0]), name
assert vendored.NaiveBayes is not nbfast.NaiveBayes
assert b"host._vendor.nbfast" in pickle.dumps(theirs)
theirs.save("theirs.nbf"), ours.save("ours.nbf")
print(nbfast.load("theirs.nbf").predict_one("cheap"), vendored.load("ours.nbf").predict_one("bb"))
"""
ALONE = """
import sys
import zipfile
sys.modules["nbfast"] = None
import host
print(host.spam_filter().learn_one("win now", "spam").predict_one("win"))
"""


def compile_sources(host):
    pytest.importorskip("Cython")
    pytest.importorskip("setuptools")
    quick = {**os.environ, "CFLAGS": "-O0 -g0"}
    python("setup.py", "build_ext", "--inplace", "--parallel", "2", cwd=host, env=quick)


@pytest.mark.parametrize("way", ["built", "sources"])
def test_a_host(way, tmp_path):
    host = tmp_path / "host"
    shutil.copytree(Path(__file__).parents[2] / "docs/examples/host", host)
    left_out = shutil.ignore_patterns("*.so", "*.pyd") if way == "sources" else None
    shutil.copytree(nbfast.__path__[0], host / "src/host/_vendor/nbfast", ignore=left_out)
    if way == "sources":
        compile_sources(host)
    for imports in (
        "import host; from nbfast import *; import nbfast",
        "from nbfast import *; import nbfast, host",
    ):
        assert python("-c", BESIDE.format(imports), cwd=host / "src").split() == ["spam", "1"]
    assert python("-c", ALONE, cwd=host / "src").strip() == "spam"


@pytest.mark.parametrize("way", ["built", "sources"])
def test_a_host_of_the_core_alone(way, tmp_path):
    """The host that compiles the sources also leaves out the first pass."""
    tests, host = Path(__file__).parents[1], tmp_path / "host"
    shutil.copytree(tests.parent / "docs/examples/host", host)
    (host / "src/host/__init__.py").write_text("import sys; sys.modules['nbfast'] = None")
    left_out = shutil.ignore_patterns("*.so", "*.pyd", "first_pass.*") if way == "sources" else None
    shutil.copytree(nbfast.core.__path__[0], host / "src/host/_vendor/core", ignore=left_out)
    if way == "sources":
        compile_sources(host)
    for name in ("oracle.py", "core/test_core.py"):
        shutil.copy(tests / name, host / "src")
    vendored = {**os.environ, "NBFAST_CORE": "host._vendor.core"}
    assert " passed" in python("-m", "pytest", "-q", "test_core.py", cwd=host / "src", env=vendored)


def test_a_host_s_sdist_has_the_sources_of_the_kernels(tmp_path):
    pytest.importorskip("Cython")
    pytest.importorskip("setuptools")
    shutil.copytree(Path(__file__).parents[2] / "docs/examples/host", tmp_path, dirs_exist_ok=True)
    core = tmp_path / "src/host/_vendor/core"
    shutil.copytree(nbfast.core.__path__[0], core, ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    needed = {x.name for x in core.rglob("*") if x.suffix in (".pyx", ".pxi", ".pxd", ".h")}
    for source in core.rglob("*.pyx"):  # translating them would take long
        source.write_text("# cython: language_level=3")
    python("setup.py", "-q", "sdist", cwd=tmp_path)
    with tarfile.open(next((tmp_path / "dist").iterdir())) as archive:
        assert needed and needed <= {Path(name).name for name in archive.getnames()}


def test_the_recipe_for_a_built_copy_gives_a_platform_wheel_with_the_licence(tmp_path):
    pytest.importorskip("setuptools", "77")
    root = Path(__file__).parents[2]
    shutil.copytree(nbfast.__path__[0], tmp_path / "src/host/_vendor/nbfast")
    for package in ("host", "host/_vendor"):
        (tmp_path / "src" / package / "__init__.py").touch()
    shutil.copy(root / "LICENSE", tmp_path / "LICENSE.nbfast")
    shutil.copy(root / "docs/examples/setup_built.py", tmp_path / "setup.py")
    python("setup.py", "-q", "bdist_wheel", cwd=tmp_path)
    (wheel,) = (tmp_path / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert not wheel.name.endswith("none-any.whl")
    assert any(name.endswith("LICENSE.nbfast") for name in names)
    assert any(name.endswith((".so", ".pyd")) for name in names)


def test_a_wheel_job_fails_if_every_test_is_skipped(tmp_path):
    script = "import on_wheel, sys; print(on_wheel.run_tests(sys.argv[1]))"
    for body, status in (("pytest.skip()", "no test ran"), ("pass", "0")):
        test = tmp_path / f"test_{len(body)}.py"
        test.write_text(f"import pytest\ndef test_one(): {body}\n")
        assert (
            python("-c", script, str(test), cwd=Path(__file__).parents[1]).splitlines()[-1]
            == status
        )
