"""What a launch asks of the nodes before it starts anything."""

import pytest

from tests.cluster.harness import running_cluster
from tests.sweeps.helpers import WINE, prepared, sweep_arguments

pytestmark = pytest.mark.cluster


@pytest.fixture
def cluster():
    with running_cluster() as running:
        running.add()
        yield running


def test_a_local_path_that_a_node_cannot_see_is_refused(cluster, cli, tmp_path):
    hidden = tmp_path / "laptop"
    hidden.mkdir()
    blind = cluster.add(covered=hidden)
    result = cli(*sweep_arguments(["dummy"], prepared(tmp_path / "data", WINE), hidden / "out"))
    cluster.remove(blind)
    assert result.returncode == 2
    assert "cannot see; give --out a bucket" in result.stderr
    assert not list(hidden.iterdir())
