"""Compiles the copy of nbfast, or of its core, in src/host/_vendor as part of this package."""

import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

vendored = Path("src/host/_vendor")
(core_kernels,) = vendored.glob("**/core/_kernels")
modules = [
    Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[core_kernels.as_posix()],
        extra_compile_args=[] if sys.platform == "win32" else ["-ffp-contract=off", "-g0"],
    )
    for source in sorted(vendored.rglob("*.pyx"))
]
if not modules:
    sys.exit("The vendored .pyx files are missing. An sdist needs MANIFEST.in to include them.")
setup(
    name="host",
    package_dir={"": "src"},
    packages=find_packages("src"),
    install_requires=["numpy>=1.26"],
    ext_modules=cythonize(
        modules, compiler_directives={"boundscheck": False, "initializedcheck": False}
    ),
)
