"""python setup.py build_ext --inplace"""

from Cython.Build import cythonize
from setuptools import Extension, setup

import nbfast

include = [nbfast.get_include()]
modules = [
    Extension("in_c", ["in_c.c"], include_dirs=include),
    Extension("in_cython", ["in_cython.pyx"], include_dirs=include),
]
setup(name="extension", ext_modules=cythonize(modules, include_path=include))
