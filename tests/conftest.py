import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from nbfast.core._kernels import simd

os.environ["MPLBACKEND"] = "agg"  # so that no plot needs a screen
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("NBFAST_EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=simd.available())
def simd_path(request):
    before = simd.current()
    simd.select(request.param)
    yield request.param
    simd.select(before)


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("NBFAST_DATA"):
        pytest.skip("NBFAST_DATA is not set")
    return Path(os.environ["NBFAST_DATA"])


@pytest.fixture(scope="session")
def public(data_folder):
    pd = pytest.importorskip("pandas")

    def read(name, target, **options):
        path = next(data_folder.rglob(f"{name}.*"))
        frame = pd.read_csv(path, keep_default_na=False, na_values=["?", "NA"], **options)
        return frame.drop(columns=target), frame[target]

    return read
