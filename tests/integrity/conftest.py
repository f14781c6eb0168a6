import pytest


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No Kaggle credentials of the user's, and no notebooks from another test."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("MLEBENCH_RAY_NODE_DIR", str(tmp_path_factory.mktemp("node")))
