"""The controller's decisions that need no cluster."""

from datetime import UTC, datetime

import pytest

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.cluster.capacity import Capacity, Node, launchable_nodes
from mlebench_ray.cluster.faults import ALLOWANCE, HOPELESS_AFTER_STRIKES, NodeHealth, may_retry
from mlebench_ray.cluster.job import CompetitionRef
from mlebench_ray.cluster.spending import Ledger
from mlebench_ray.cluster.waiting import Queue
from mlebench_ray.datasets.layout.manifest import require_prepared
from mlebench_ray.errors import InfraFault, MlebenchError
from mlebench_ray.plan.configuration import Attempt, Configuration, Resources
from mlebench_ray.results.manifest import CompetitionRecord
from mlebench_ray.results.tries import Try
from mlebench_ray.store import Store
from tests.sweeps.helpers import WINE, prepared

CONFIGURATION = Configuration(agent="a", agent_sha256="0", cpus=1, gpus=0)
SHAPE = CONFIGURATION.resources


def queue_of(*competitions):
    queue = Queue()
    for seed, name in enumerate(competitions):
        queue.add(Attempt(CONFIGURATION, name, seed), 1)
    return queue


def failed(fault, count, launch="now", **more):
    return [Try(attempt_id="a", number=1, slot="s", node_id="n", launch=launch, fault=fault, **more)] * count


def test_a_node_gets_the_data_it_holds_and_then_data_that_no_other_holds():
    queue = queue_of("elsewhere", "nowhere", "here", "nowhere")
    assert queue.worth_prefetching(SHAPE, {"here"}, {"elsewhere"}) is None
    assert queue.worth_prefetching(SHAPE, set(), {"elsewhere"}).competition_id == "nowhere"
    taken = [queue.take(SHAPE, False, {"here"}, {"elsewhere"}).attempt.seed for _ in range(4)]
    assert taken == [2, 1, 3, 0]
    assert not queue.demand()


def test_a_retry_after_a_spot_loss_is_kept_from_spot_nodes_and_goes_first_elsewhere():
    queue = queue_of("a", "a")
    queue.add(Attempt(CONFIGURATION, "a", 9), 2, avoid_spot=True)
    assert queue.demand() == {(SHAPE, False): 2, (SHAPE, True): 1}
    assert [queue.take(SHAPE, is_spot, ()).attempt.seed for is_spot in (True, False)] == [0, 9]


def test_lost_nodes_have_an_allowance_of_their_own_and_a_resume_renews_it():
    nearly = failed("lost_node", ALLOWANCE["lost_node"] - 1) + failed("other", ALLOWANCE["other"] - 1)
    assert may_retry(nearly + failed("other", 9, launch="before"), "now")
    assert not may_retry(nearly + failed("other", 1), "now")
    assert not may_retry(nearly + failed("lost_node", 1), "now")


def test_a_slot_lost_on_a_spot_node_counts_as_a_lost_node():
    assert not may_retry(failed("lost_slot", ALLOWANCE["lost_slot"]), "now")
    nearly = failed("lost_slot", ALLOWANCE["lost_node"] - 1, on_spot=True)
    assert may_retry(nearly, "now")
    assert not may_retry(nearly + failed("lost_node", 1), "now")


def test_a_node_rests_after_two_faults_in_a_row_only():
    health = NodeHealth()
    health.strike("n", "disk")
    health.succeed("n")
    health.strike("n", "disk")
    assert not health.resting()
    health.strike("n", "disk")
    assert health.resting() == {"n"}


def test_slots_lost_together_count_as_one_fault_towards_giving_up():
    health, began = NodeHealth(), datetime.now(UTC)
    nodes = [str(number) for number in range(HOPELESS_AFTER_STRIKES)]
    for node in nodes:
        health.strike(node, "killed", began)
    for node in nodes:
        health.strike(node, "killed as it started", began)
    assert not health.is_hopeless(nodes)
    for node in range(HOPELESS_AFTER_STRIKES - 1):
        health.strike(f"new-{node}", "killed later", datetime.now(UTC))
    assert health.is_hopeless(nodes)


def test_one_bad_node_does_not_make_anothers_first_fault_the_last(monkeypatch):
    monkeypatch.setattr("mlebench_ray.cluster.faults.FIRST_REST_S", 0)
    health = NodeHealth()
    for _ in range(HOPELESS_AFTER_STRIKES):
        health.strike("bad", "disk")
    health.strike("good", "killed")
    assert not health.is_hopeless(["bad", "good"])
    health.strike("good", "killed")
    assert health.is_hopeless(["bad", "good"])


@pytest.mark.parametrize(
    ("wanted", "room"),
    [
        (Resources(1, 0.6, None), 2),
        (Resources(1, 0.1, None), 20),
        (Resources(12, 0, 40), 2),
        (Resources(1, 3, None), 0),
    ],
)
def test_a_share_of_a_gpu_cannot_span_two(wanted, room):
    assert Node("n", {"CPU": 36, "GPU": 2, "memory": 100}, host="h").room_for(wanted) == room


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


def test_the_ledger_counts_every_try_once_whatever_order_the_news_comes_in():
    ledger = Ledger(10)
    for record in [charged("a", 3), charged("a", 1), charged("a", 3), charged("a", 2, number=2)]:
        ledger.note(record)
    assert (ledger.left_usd, ledger.is_spent) == (5, False)
    ledger.note(charged("b", 6))
    assert (ledger.left_usd, ledger.is_spent) == (0, True)


def test_only_as_many_attempts_run_as_could_use_their_whole_budget():
    ledger, running = Ledger(10), charged("running", 1.5)
    ledger.note(charged("ended", 3))
    ledger.note(running)
    assert ledger.affords(2, [running]) == 3
    assert ledger.affords(50, []) == 1
    assert ledger.affords(None, [running]) is Ledger(None).affords(2, []) is None


def test_files_added_before_the_launch_belong_to_the_sweeps_data(tmp_path):
    wine, data = load_competition(WINE), Store(prepared(tmp_path, WINE))
    data.write(added := f"{WINE}/prepared/public/notes.txt", b"by hand")
    digests = {"official": require_prepared(wine, data).digest}
    launched = CompetitionRef(WINE, "official", CompetitionRecord.of(wine, data_digests=digests))
    launched.require_same_data(wine, data)
    data.delete(added)
    with pytest.raises(InfraFault, match="has changed since this sweep began"):
        launched.require_same_data(wine, data)
