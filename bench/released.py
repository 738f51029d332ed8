"""The last release, built from this clone's history and vendored, to run beside today's code."""

import functools
import importlib
import subprocess
import sys
import tarfile
from pathlib import Path
from types import ModuleType

from .harness import Skip

COMMIT, RELEASE = "96832cf", "nbfast 0.3.0"
ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "build" / COMMIT


@functools.cache
def released() -> ModuleType:
    vendored = FOLDER / "vendor" / "nbfast_0_3"
    if not vendored.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        archive = FOLDER / "source.tar"
        if subprocess.run(["git", "archive", "-o", archive, COMMIT], cwd=ROOT).returncode:
            raise Skip(f"needs a clone that has commit {COMMIT}")
        with tarfile.open(archive) as source:
            source.extractall(FOLDER, filter="data")
        build = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
        subprocess.run(build, cwd=FOLDER, check=True, capture_output=True)
        vendored.parent.mkdir(exist_ok=True)
        (FOLDER / "src" / "nbfast").rename(vendored)
    sys.path.append(str(vendored.parent))
    return importlib.import_module(vendored.name)
