"""Builds the extensions. Everything else is in pyproject.toml.

NBFAST_ABI3=1 builds for the stable ABI of Python 3.12 and later.
NBFAST_CHECKED=1 keeps symbols and turns Cython's bounds checks on, for the sanitizers.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import Cython
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = Path("src", "nbfast")
CORE_KERNELS = PACKAGE / "core" / "_kernels"
ABI3 = os.environ.get("NBFAST_ABI3") == "1"
CHECKED = os.environ.get("NBFAST_CHECKED") == "1"
VERSION = re.findall(r'__version__ = "(.+)"', (PACKAGE / "_version.py").read_text())[0]
# An extension enters sys.modules under the name that Cython compiled in. Were that
# nbfast._kernels.x, a vendored copy could be handed to an installed nbfast.
# Copies that have one name also use one shared extension, so it says how that was made.
PRIVATE = re.sub(r"\W", "_", f"_nbfast_{VERSION}_{Cython.__version__}{'_abi3' * ABI3}")
# Cython and setuptools only notice a change of the sources, so each kind of build has a folder.
BUILD = Path("build", PRIVATE + "_checked" * CHECKED)


class BuildKernels(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self) -> None:
        for extension in self.extensions:
            if self.compiler.compiler_type != "msvc":
                # A fused multiply-add would make the bits depend on the CPU.
                extension.extra_compile_args = ["-ffp-contract=off"]
                if not CHECKED:
                    extension.extra_compile_args += ["-O3", "-g0"]
                    extension.extra_link_args = ["-Wl,-x" if sys.platform == "darwin" else "-s"]
        super().build_extensions()


def private_name(source: Path) -> str:
    return ".".join((PRIVATE, *source.relative_to(PACKAGE).with_suffix("").parts))


def extensions() -> list[Extension]:
    # Cython looks for the .pxd files under that name too.
    declarations = BUILD / "declarations"
    shutil.rmtree(declarations, ignore_errors=True)
    for path in [*PACKAGE.rglob("*.pxd"), *PACKAGE.rglob("__init__.py")]:
        copy = declarations / PRIVATE / path.relative_to(PACKAGE)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
    headers = [path.as_posix() for path in sorted(PACKAGE.rglob("*.h"))]
    sources = {private_name(path): [path.as_posix()] for path in sorted(PACKAGE.rglob("*.pyx"))}
    shared = f"{PRIVATE}_shared"
    # Cython's own code for memoryviews is most of each extension, unless one holds it for all.
    sources[shared] = [f"{shared}.c"]
    modules = cythonize(
        [
            Extension(
                name,
                files,
                include_dirs=[CORE_KERNELS.as_posix()],
                depends=headers,
                define_macros=[("Py_LIMITED_API", "0x030C0000")] if ABI3 else [],
                py_limited_api=ABI3,
            )
            for name, files in sources.items()
        ],
        build_dir=(BUILD / "cython").as_posix(),
        include_path=[declarations.as_posix()],
        shared_utility_qualified_name=shared,
        compiler_directives={"boundscheck": CHECKED, "initializedcheck": CHECKED},
    )
    for module in modules:
        if module.name == shared:
            module.name = f"nbfast.core._kernels.{shared}"
        else:
            module.name = "nbfast" + module.name.removeprefix(PRIVATE)
    return modules


setup(
    ext_modules=extensions(),
    cmdclass={"build_ext": BuildKernels},
    options={
        "build": {"build_base": BUILD.as_posix()},
        "bdist_wheel": {"py_limited_api": "cp312"} if ABI3 else {},
    },
)
