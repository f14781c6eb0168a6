import pytest

from mlebench_ray.store import Store
from tests.datasets.helpers import declare, write_download
from tests.datasets.stand_in import StandIn
from tests.s3 import bucket, s3  # noqa: F401


@pytest.fixture(autouse=True)
def private_node(tmp_path, monkeypatch):
    """A node's cache and a home folder, where credentials are looked for, of this test's own."""
    monkeypatch.setenv("MLEBENCH_RAY_NODE_DIR", str(tmp_path / "node"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)


@pytest.fixture
def shapes(tmp_path):
    return declare(tmp_path)


@pytest.fixture
def download(tmp_path):
    return write_download(tmp_path / "zips" / "shapes.zip")


@pytest.fixture
def data(tmp_path):
    return Store(tmp_path / "data")


@pytest.fixture
def service(monkeypatch):
    with StandIn() as stand_in:
        monkeypatch.setenv("MLEBENCH_RAY_KAGGLE_URL", stand_in.url)
        monkeypatch.setenv("KAGGLE_API_TOKEN", StandIn.TOKEN)
        yield stand_in
