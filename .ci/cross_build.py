"""Builds the package with a cross compiler: cross_build.py FOLDER SUFFIX COMPILER [FLAG ...].

setuptools cannot, so this takes the C files and their settings from setup.py. Flags come last on
the compiler's command line, so they may name libraries.
"""

import os
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from setuptools import Extension


def extensions() -> list[Extension]:
    with mock.patch("setuptools.setup") as setup:
        runpy.run_path("setup.py")
    return setup.call_args.kwargs["ext_modules"]


def build(folder: str, suffix: str, compiler: str, *flags: str) -> None:
    shutil.copytree("src/nbfast", Path(folder, "nbfast"), ignore=shutil.ignore_patterns("*.so"))

    def compile_one(extension: Extension) -> None:
        target = Path(folder, extension.name.replace(".", "/") + suffix)
        includes = [f"-I{path}" for path in extension.include_dirs]
        command = [compiler, "-shared", "-O3", "-fwrapv", "-ffp-contract=off", "-o", str(target)]
        subprocess.run([*command, *includes, *extension.sources, *flags], check=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_one, extensions()))


if __name__ == "__main__":
    build(*sys.argv[1:])
