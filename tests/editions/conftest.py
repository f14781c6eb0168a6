import pytest

from tests.s3 import bucket, s3  # noqa: F401


@pytest.fixture(autouse=True)
def private_node(tmp_path, monkeypatch):
    monkeypatch.setenv("MLEBENCH_RAY_NODE_DIR", str(tmp_path / "node"))
