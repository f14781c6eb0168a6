import json

import pytest

from mlebench_ray.datasets.layout.manifest import require_prepared
from mlebench_ray.store import Store
from tests.datasets.helpers import contents, declare

pytestmark = pytest.mark.cluster

# Each of the two goes on only once the other has started.
MEETING = """
import pathlib, time
def prepare(job):
    place = pathlib.Path({place!r})
    (place / job.competition.id).touch()
    deadline = time.monotonic() + 300
    while len(list(place.iterdir())) < 2:
        job.expect(time.monotonic() < deadline, "the other one never started")
        time.sleep(0.1)
    job.split(job.read())
"""
DYING = "import os\ndef prepare(job):\n    os.kill(os.getpid(), 9)\n"


def test_several_are_prepared_at_once_and_a_dying_one_stops_no_other(
    cli, service, bucket, download, tmp_path
):
    (place := tmp_path / "meeting").mkdir()
    scripts = {"a": MEETING.format(place=str(place)), "b": MEETING.format(place=str(place)), "dying": DYING}
    competitions = {name: declare(tmp_path, name) for name in scripts}
    for name, script in scripts.items():
        (competitions[name].folder / "prepare.py").write_text(script)
        service.offer(name, download.read_bytes())
    chosen = [word for each in competitions.values() for word in ("-c", each.folder)]
    no_cpus = {"RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": 0, "prepare": 3})}

    done = cli("prepare", *chosen, "--data-dir", bucket, "--address", "local", "--json", env=no_cpus)

    assert [each["outcome"] for each in json.loads(done.stdout)] == ["prepared", "prepared", "failed"], (
        done.stderr
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert require_prepared(competitions["a"], Store(bucket)).verified
    assert service.TOKEN.encode() not in b"".join(contents(tmp_path / "node").values())
