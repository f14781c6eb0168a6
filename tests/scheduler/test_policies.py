"""The scheduler's rules, each by itself."""

import asyncio
import errno
from datetime import UTC, datetime

import pytest

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.cluster.capacity import launchable_nodes
from mlebench_ray.datasets.layout.manifest import require_prepared
from mlebench_ray.errors import InfraFault, MlebenchError, NodeFault, SweepFault
from mlebench_ray.plan.configuration import Attempt, Configuration, Resources
from mlebench_ray.results.manifest import CompetitionRecord
from mlebench_ray.results.tries import Try
from mlebench_ray.scheduler.budget import Budget
from mlebench_ray.scheduler.nodes import Capacity, Node
from mlebench_ray.scheduler.ports import SystemClock
from mlebench_ray.scheduler.queue import Queue
from mlebench_ray.scheduler.retries import GIVE_UP_AFTER_FAULTS, MAX_TRIES, NodeHealth, classify, may_retry
from mlebench_ray.scheduler.settings import CompetitionRef
from mlebench_ray.store import Store
from tests.sweeps.helpers import WINE, prepared

CONFIGURATION = Configuration(agent="a", agent_sha256="0", cpus=1, gpus=0)
SHAPE = CONFIGURATION.resources


def queue_of(*competitions):
    queue = Queue(SystemClock())
    for seed, name in enumerate(competitions):
        queue.add(Attempt(CONFIGURATION, name, seed))
    return queue


def failed(fault, count, launch="now", **more):
    return [Try(attempt_id="a", number=1, slot="s", node_id="n", launch=launch, fault=fault, **more)] * count


def test_a_node_gets_the_data_it_holds_and_then_data_that_no_other_holds():
    queue = queue_of("elsewhere", "nowhere", "here", "nowhere")
    assert queue.worth_prefetching(SHAPE, {"here"}, {"elsewhere"}) is None
    assert queue.worth_prefetching(SHAPE, set(), {"elsewhere"}).competition_id == "nowhere"
    taken = [queue.take(SHAPE, False, {"here"}, {"elsewhere"}).seed for _ in range(4)]
    assert taken == [2, 1, 3, 0]
    assert not queue.demand()


def test_a_retry_after_a_spot_loss_is_kept_from_spot_nodes_and_goes_first_elsewhere():
    queue = queue_of("a", "a")
    queue.add(Attempt(CONFIGURATION, "a", 9), avoid_spot=True)
    assert queue.demand() == {(SHAPE, False): 2, (SHAPE, True): 1}
    assert [queue.take(SHAPE, is_spot, ()).seed for is_spot in (True, False)] == [0, 9]


def test_lost_nodes_have_an_allowance_of_their_own_and_a_resume_renews_it():
    nearly = failed("lost_node", MAX_TRIES["lost_node"] - 1) + failed("other", MAX_TRIES["other"] - 1)
    assert may_retry(nearly + failed("other", 9, launch="before"), "now")
    assert not may_retry(nearly + failed("other", 1), "now")
    assert not may_retry(nearly + failed("lost_node", 1), "now")


def test_a_slot_lost_on_a_spot_node_counts_as_a_lost_node():
    assert not may_retry(failed("lost_slot", MAX_TRIES["lost_slot"]), "now")
    nearly = failed("lost_slot", MAX_TRIES["lost_node"] - 1, on_spot=True)
    assert may_retry(nearly, "now")
    assert not may_retry(nearly + failed("lost_node", 1), "now")


def test_a_node_cools_down_after_two_faults_in_a_row_only():
    health = NodeHealth(SystemClock())
    health.note_fault("n", "disk")
    health.note_success("n")
    health.note_fault("n", "disk")
    assert not health.cooling_down()
    health.note_fault("n", "disk")
    assert health.cooling_down() == {"n"}


def test_slots_lost_together_count_as_one_fault_towards_giving_up():
    health, began = NodeHealth(SystemClock()), datetime.now(UTC)
    nodes = [str(number) for number in range(GIVE_UP_AFTER_FAULTS)]
    for node in nodes:
        health.note_fault(node, "killed", began)
    for node in nodes:
        health.note_fault(node, "killed as it started", began)
    assert not health.all_keep_failing(nodes)
    for node in range(GIVE_UP_AFTER_FAULTS - 1):
        health.note_fault(f"new-{node}", "killed later", datetime.now(UTC))
    assert health.all_keep_failing(nodes)


def test_one_bad_node_does_not_make_anothers_first_fault_the_last(monkeypatch):
    monkeypatch.setattr("mlebench_ray.scheduler.retries.FIRST_COOLDOWN_S", 0)
    health = NodeHealth(SystemClock())
    for _ in range(GIVE_UP_AFTER_FAULTS):
        health.note_fault("bad", "disk")
    health.note_fault("good", "killed")
    assert not health.all_keep_failing(["bad", "good"])
    health.note_fault("good", "killed")
    assert health.all_keep_failing(["bad", "good"])


@pytest.mark.parametrize(
    ("wanted", "slots"),
    [
        (Resources(1, 0.6, None), 2),
        (Resources(1, 0.1, None), 20),
        (Resources(12, 0, 40), 2),
        (Resources(1, 3, None), 0),
    ],
)
def test_a_share_of_a_gpu_cannot_span_two(wanted, slots):
    assert Node("n", {"CPU": 36, "GPU": 2, "memory": 100}, host="h").slots_for(wanted) == slots


def test_a_request_must_fit_on_one_node_that_can_really_be_launched():
    types = {
        "head": {"resources": {"CPU": 64, "GPU": 8}},
        "off": {"resources": {"CPU": 64, "GPU": 8}, "max_workers": 0},
        "cpu": {"resources": {"CPU": 64}, "max_workers": 2},
        "gpu": {"resources": {"CPU": 4, "GPU": 1}, "max_workers": 9},
    }
    capacity = Capacity(
        [], launchable_nodes({"available_node_types": types, "head_node_type": "head", "max_workers": 5}, 0)
    )
    assert capacity.slots_for(Resources(4, 1, None)) == 5
    with pytest.raises(MlebenchError, match="No node"):
        capacity.require(Resources(36, 1, None))


def test_attempts_without_a_gpu_ask_for_gpu_nodes_only_where_no_other_type_fits():
    cpu, gpu = {"CPU": 16}, {"CPU": 36, "GPU": 1}
    live = [Node("a", cpu, host="a"), Node("b", gpu, host="b")]
    capacity = Capacity(live, [Node("cpu", cpu, count=3), Node("gpu", gpu, count=20)])
    assert capacity.slots_for(Resources(8, 0, None)) == 6
    assert capacity.slots_for(Resources(36, 0, None)) >= 20
    assert capacity.slots_for(Resources(8, 1, None)) >= 20


def charged(attempt_id, usd, number=1):
    return Try(attempt_id=attempt_id, number=number, slot="slot", node_id="node", charged_usd=usd)


def test_the_budget_counts_every_try_once_whatever_order_the_news_comes_in():
    budget = Budget(None, 10, None)
    for record in [charged("a", 3), charged("a", 1), charged("a", 3), charged("a", 2, number=2)]:
        budget.note_end(record)
    assert (budget.free_usd, budget.is_spent) == (5, False)
    budget.note_end(charged("b", 6))
    assert (budget.free_usd, budget.is_spent) == (0, True)


def test_a_request_that_comes_after_its_try_has_ended_is_granted_nothing():
    budget = Budget(None, 10, None)
    budget.note_end(charged("a", 3).model_copy(update={"status": "completed"}))
    assert asyncio.run(budget.top_up(charged("a", 2), needed_usd=5, slots=1)) == 0
    assert budget.free_usd == 7


@pytest.mark.parametrize(
    ("cap", "each", "slots"), [(10, 2, 3), (10, 50, 1), (10, None, None), (None, 2, None)]
)
def test_only_as_many_attempts_run_as_could_use_their_whole_budget(cap, each, slots):
    budget = Budget(None, cap, each)
    budget.note_end(charged("ended", 3))
    budget.note_start(charged("running", 1.5))
    assert budget.affordable_slots() == slots


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        (InfraFault("The provider is down."), "other"),
        (ConnectionResetError(), "other"),
        (NodeFault("No GPU."), "node"),
        (OSError(errno.ENOSPC, "No space"), "node"),
        (MemoryError(), "node"),
        (ModuleNotFoundError("pynvml"), "node"),
        (SweepFault("The key is refused."), "sweep"),
        (TypeError("ours"), "sweep"),
        (KeyError("ours"), "sweep"),
    ],
)
def test_only_an_expected_error_is_worth_a_retry(error, fault):
    assert classify(error)[0] == fault
    assert may_retry(failed(fault, 1), "now") == (fault != "sweep")


def test_files_added_before_the_launch_belong_to_the_sweeps_data(tmp_path):
    wine, data = load_competition(WINE), Store(prepared(tmp_path, WINE))
    data.write(added := f"{WINE}/prepared/public/notes.txt", b"by hand")
    digests = {"official": require_prepared(wine, data).digest}
    launched = CompetitionRef(WINE, "official", CompetitionRecord.of(wine, data_digests=digests))
    launched.require_same_data(wine, data)
    data.delete(added)
    with pytest.raises(InfraFault, match="has changed since this sweep began"):
        launched.require_same_data(wine, data)
