import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

from mlebench_ray.datasets.batch import Job
from mlebench_ray.datasets.room import room_for
from tests.datasets.helpers import declare


def test_jobs_share_a_disk_that_holds_both_and_take_turns_on_one_that_does_not(data, tmp_path):
    third = shutil.disk_usage(tmp_path).free // 3
    large, other, small = (
        Job(declare(tmp_path, name), size) for name, size in [("a", third), ("b", third), ("c", 1)]
    )
    waits = threading.Event()

    def enter(job):
        with room_for(job, data, lambda progress: waits.set()):
            return job

    with ThreadPoolExecutor(1) as pool:
        with room_for(large, data, print):
            enter(small)
            assert not waits.is_set()
            second = pool.submit(enter, other)
            assert waits.wait(60)
            assert not second.done()
        assert second.result(60) == other
    assert data.list() == {}
