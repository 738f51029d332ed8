"""The setup.py of a package with a built copy of nbfast in src/host/_vendor/nbfast."""

from setuptools import Distribution, find_packages, setup


class WithExtensions(Distribution):
    """Gets the wheel a platform's tag, though setuptools compiles nothing."""

    def has_ext_modules(self) -> bool:
        return True


setup(
    name="host",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"": ["*.so", "*.pyd"]},
    distclass=WithExtensions,
)
