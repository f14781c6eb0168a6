import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

from mlebench_ray.datasets.preparing.batch import Preparation
from mlebench_ray.datasets.preparing.disk_space import reserve_disk_space
from tests.datasets.helpers import declare


def test_jobs_share_a_disk_that_holds_both_and_take_turns_on_one_that_does_not(data, tmp_path):
    third = shutil.disk_usage(tmp_path).free // 3
    large, other, small = (
        Preparation(declare(tmp_path, name), size) for name, size in [("a", third), ("b", third), ("c", 1)]
    )
    waits = threading.Event()

    def enter(job):
        with reserve_disk_space(job, data, lambda progress: waits.set()):
            return job

    with ThreadPoolExecutor(1) as pool:
        with reserve_disk_space(large, data, print):
            enter(small)
            assert not waits.is_set()
            second = pool.submit(enter, other)
            assert waits.wait(60)
            assert not second.done()
        assert second.result(60) == other
    assert data.list() == {}
