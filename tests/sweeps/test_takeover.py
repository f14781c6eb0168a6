"""A launcher beside another that wants the same folder."""

from datetime import UTC, datetime, timedelta

import pytest

import mlebench_ray
from mlebench_ray.errors import MlebenchError
from mlebench_ray.launch.start_controller import ControllerStarter
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.store import Store
from mlebench_ray.store.lease import Lease, LeaseHolder, Process, current_lease
from tests.cluster.harness import running_cluster
from tests.sweeps.helpers import SUBMIT, WINE, agent, prepared, until

pytestmark = pytest.mark.cluster

ELSEWHERE = Process(host="head", pid_space="another machine", pid=1, started=0)


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with running_cluster(cpus=1):
        yield


def test_a_launcher_renews_while_it_uploads_and_spares_a_successors_plan(tmp_path, monkeypatch):
    out = Store(tmp_path / "out")

    def slow_upload(folder, packed):
        if (taken := current_lease(out)).number == 1:
            until(lambda: current_lease(out) != taken, "a renewal", 30)
            out.create(
                "lease/2.json", Lease(number=2, launch="b", process=ELSEWHERE).model_dump_json().encode()
            )
            out.write("sweep.json", b"the successor's")

    monkeypatch.setattr(SweepFolder, "save_input", slow_upload)
    data, agents = prepared(tmp_path / "data", WINE), [agent(tmp_path, "submits", SUBMIT)]
    with pytest.raises(MlebenchError, match="took over"):
        mlebench_ray.sweep(competitions=[WINE], agents=agents, data_dir=data, out=out.url, sandbox="process")
    assert out.read("sweep.json") == b"the successor's"
    assert not out.exists("progress.json")


def test_a_launcher_whose_clock_is_ahead_leaves_a_live_sweep_alone(tmp_path):
    out = Store(tmp_path / "out")
    starter = ControllerStarter(None, out, Store(tmp_path))
    held = Lease(number=1, launch="a", process=ELSEWHERE, renewed_at=datetime.now(UTC) - timedelta(minutes=5))
    with LeaseHolder(out, held), pytest.raises(MlebenchError, match=r"already running .* on head"):
        out.write("lease/1.json", held.model_dump_json().encode())
        starter.take_lease()
    assert current_lease(out).number == 1
