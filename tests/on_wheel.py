"""The wheels' test command. It is one program, because cmd.exe and sh group `||` and `&&` apart."""

import subprocess
import sys
from pathlib import Path

import pytest

PEERS = ("scikit-learn", "pandas", "polars", "pyarrow")


class Passes:
    """Counts the tests that pass, since pytest is content if all are skipped."""

    count = 0

    def pytest_runtest_logreport(self, report):
        self.count += report.when == "call" and report.passed


def run_tests(*arguments):
    passes = Passes()
    status = pytest.main(["-q", *arguments], [passes])
    return status or (0 if passes.count else "no test ran")


if __name__ == "__main__":
    for peer in PEERS:  # a test skips without its peer, which may have no wheel for this platform
        pip = [sys.executable, "-m", "pip", "install", "-q", "--only-binary", ":all:", peer]
        subprocess.run(pip, check=False)
    sys.exit(run_tests(str(Path(__file__).parent)))
