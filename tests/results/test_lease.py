import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from mlebench_ray.errors import MlebenchError
from mlebench_ray.results.lease import (
    ABANDONED_AFTER_S,
    EXPIRES_AFTER_S,
    Lease,
    Process,
    acquire,
    current_lease,
    renew,
)
from mlebench_ray.store import Store

ELSEWHERE = Process(host="head", pid_space="another machine", pid=1, started=0)


def take(store, process=None, launch="a", is_gone=lambda held: False):
    return acquire(store, Lease(launch=launch, process=process or Process.current()), is_gone)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def test_of_many_that_race_one_wins(store):
    def attempt(launch):
        try:
            return take(store, launch=str(launch))
        except MlebenchError:
            return None

    with ThreadPoolExecutor(8) as threads:
        winners = list(filter(None, threads.map(attempt, range(8))))
    assert winners == [current_lease(store)]


def test_it_is_taken_from_a_dead_process_which_then_cannot_renew(store):
    script = "from mlebench_ray.results.lease import Process; print(Process.current().model_dump_json())"
    dead = Process.model_validate_json(subprocess.check_output([sys.executable, "-c", script]))
    old = take(store, dead)
    assert take(store, launch="b").number == 2
    assert not renew(store, old)
    assert current_lease(store).launch == "b"


def test_a_living_holder_keeps_it_longer_but_not_for_ever(store):
    held = take(store)
    ages = [EXPIRES_AFTER_S + 1, ABANDONED_AFTER_S + 1]
    silent = [
        held.model_copy(update={"renewed_at": datetime.now(UTC) - timedelta(seconds=age)}) for age in ages
    ]
    assert [lease.has_lapsed for lease in silent] == [False, True]


def test_a_holder_elsewhere_that_renews_keeps_it(store):
    held = take(store, ELSEWHERE)
    threading.Timer(1, renew, (store, held)).start()
    with pytest.raises(MlebenchError, match=r"already running .* on head"):
        take(store, launch="b")


def test_a_holder_elsewhere_loses_it_once_expired_released_or_known_gone(store):
    silent = take(store, ELSEWHERE)
    silent.renewed_at = datetime.now(UTC) - timedelta(seconds=EXPIRES_AFTER_S - 1)
    store.write("lease/1.json", silent.model_dump_json().encode())
    renew(store, take(store, ELSEWHERE), released=True)
    take(store, ELSEWHERE)
    assert take(store, is_gone=lambda held: held.number == 3).number == 4
