import pytest

from mlebench_ray.results.tries import Tries, Try
from mlebench_ray.store import Store


def record(**facts):
    return Try(attempt_id="a", number=1, slot="slot", node_id="node", **facts)


@pytest.fixture
def tries(tmp_path):
    (tries := Tries(Store(tmp_path))).claim(record())
    return tries


@pytest.mark.parametrize(("status", "is_final"), [(None, False), ("cancelled", True)])
def test_a_slot_that_was_cut_off_adds_its_figures_but_cannot_undo_its_loss(tries, status, is_final):
    tries.mark_lost(record(status="infra_failed", fault="lost_node", reserved_seconds=50))
    tries.update(record(status=status, charged_usd=3, reserved_seconds=40))
    for (found,) in (tries.of("a"), tries.all()):
        assert (found.status, found.fault, found.is_final) == ("infra_failed", "lost_node", is_final)
        assert (found.charged_usd, found.reserved_seconds) == (3, 50)


def test_a_try_that_was_thought_lost_may_still_give_its_result(tries):
    tries.mark_lost(record(status="infra_failed", fault="lost_node"))
    tries.update(record(status="completed"))
    assert (tries.read("a", 1).status, tries.read("a", 1).fault) == ("completed", None)


def test_the_highest_grant_stands_whichever_lands_last(tries):
    assert tries.granted(record()) == 0
    for usd in (1e-05, 10.5, 2):
        tries.grant(record(), usd)
    assert tries.granted(record()) == 10.5
