"""Whatever dies when, a sweep on several nodes ends with exactly one correct row for each attempt."""

import asyncio
import contextlib
import shutil
import time

import pandas as pd
import psutil
import pytest
import yaml

import mlebench_ray
from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.cluster import grading_pool
from mlebench_ray.cluster.capacity import Capacity, Node, live_nodes
from mlebench_ray.cluster.faults import HOPELESS_AFTER_STRIKES
from mlebench_ray.cluster.job import CompetitionRef, Job, controller_name
from mlebench_ray.cluster.shipping import NodeEnvironment
from mlebench_ray.launch.status import cancel
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.lease import Lease, Process
from mlebench_ray.results.manifest import CompetitionRecord
from mlebench_ray.store import Store
from tests.cluster.harness import running_cluster
from tests.sweeps.helpers import (
    AWAIT_GATE,
    PATIENCE_S,
    SAMPLE_SCORES,
    SUBMIT,
    VALIDATE,
    WINE,
    agent,
    background,
    one_sample_row_each,
    open_gate,
    prepared,
    rows_of,
    survivors,
    sweep_arguments,
    until,
    until_running,
)

pytestmark = pytest.mark.cluster

SLOTS_MODULE = "mlebench_ray.cluster.slot_try"


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as running:
        running.add()
        running.add()
        yield running


@pytest.fixture
def out(tmp_path, cluster):
    """Afterwards, the sweep and the nodes that the test added are gone."""
    before = set(cluster.nodes)
    yield tmp_path / "out"
    cancel(str(tmp_path / "out"))
    for node in cluster.nodes.keys() - before:
        cluster.remove(node)


@pytest.fixture
def arguments(tmp_path, out):
    secret = {"env_vars": {"TOKEN": "${{ secrets.SWEEP_TEST_TOKEN }}"}}
    gated = agent(
        tmp_path, "gated", "set -e", '[ "${#TOKEN}" = 12 ]', SUBMIT, AWAIT_GATE, VALIDATE, config=secret
    )
    return sweep_arguments([gated], prepared(tmp_path / "data", WINE), out)


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("SWEEP_TEST_TOKEN", "twelve-chars")


@pytest.fixture
def start(cluster, arguments, cli):
    def run(*more):
        result = cli(*arguments, "--detach", *more)
        assert result.returncode == 0, result.stderr

    return run


@pytest.fixture
def finish(tmp_path, out):
    def run(count):
        open_gate(tmp_path / "data")
        mlebench_ray.open(out).wait(PATIENCE_S)
        return one_sample_row_each(out, count)

    return run


def job_for_graders(tmp_path, data_url):
    lease = Lease(launch="", process=Process.current())
    capacity = Capacity([], [Node("launchable", {"CPU": 1})])  # so that graders run on the head
    return Job(str(tmp_path / "out"), data_url, lease, capacity, NodeEnvironment(), is_embedded=False)


def until_retried(out):
    return until(lambda: [each for each in until_running(out) if each.tries == 2], "the retry")[0]


def test_a_removed_node_costs_a_try_and_its_gpu_hours_are_reported(cluster, start, finish, out):
    doomed = cluster.add(gpus=1)
    start("--gpus", "1")
    until_running(out)
    cluster.remove(doomed)
    waiting = "a node with 1 CPU, 1 GPU to join; none can be launched"
    until(lambda: mlebench_ray.open(out).status().attempts[0].waits_for == waiting, "the attempt to wait")
    assert mlebench_ray.open(out).status().lost_gpu_hours > 0
    replacement = cluster.add(gpus=1)
    (row,) = finish(1)
    assert (row["tries"], row["node_id"]) == (2, replacement)
    assert SweepFolder(out).tries.read(row["attempt_id"], 1).fault == "lost_node"
    assert mlebench_ray.open(out).status().lost_gpu_hours == row["lost_seconds"] / 3600 > 0


def test_a_node_that_has_just_vanished_does_not_stop_a_launch(cluster, start, finish):
    cluster.remove(cluster.add())
    start()
    finish(1)


def test_after_a_spot_loss_the_retry_passes_over_spot_nodes(cluster, start, finish, out):
    spot = {"gpus": 1, "labels": {"ray.io/market-type": "spot"}}
    doomed = cluster.add(**spot)
    start("--gpus", "1")
    until_running(out)
    # Ray would prefer the idle spot node, which is far larger.
    cluster.add(cpus=16, **spot)
    on_demand = cluster.add(gpus=1)
    cluster.remove(doomed)
    assert until_retried(out).node_id == on_demand
    finish(1)


def test_a_killed_slot_takes_its_sandbox_along_and_is_retried(cluster, start, finish, out):
    start()
    until_running(out)
    sandbox = psutil.Process(cluster.actors("Slot")[0]["Pid"]).children(recursive=True)
    cluster.kill("Slot")
    until_retried(out)
    assert sandbox
    until(lambda: not survivors(sandbox), "the sandbox to end")
    assert finish(1)[0]["tries"] == 2


def test_slots_that_are_all_lost_at_once_do_not_stop_the_sweep(cluster, start, finish, out):
    """As when a cloud takes its spot nodes back: the slots go before Ray misses the nodes."""
    while len(cluster.nodes) - 1 < HOPELESS_AFTER_STRIKES:
        cluster.add()
    start("--seeds", HOPELESS_AFTER_STRIKES)
    until_running(out, HOPELESS_AFTER_STRIKES)
    for slot in cluster.actors("Slot"):
        psutil.Process(slot["Pid"]).terminate()
    assert {row["tries"] for row in finish(HOPELESS_AFTER_STRIKES)} == {2}


def test_a_shutdown_is_not_the_agents_failure(cluster, start, finish, out):
    start()
    until_running(out)
    slot = psutil.Process(cluster.actors("Slot")[0]["Pid"])
    # Like a container's first process, bubblewrap is here the one that does not hear of it.
    for process in [slot, *slot.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.name() != "bwrap":
                process.terminate()
    until_retried(out)
    assert finish(1)[0]["tries"] == 2


def test_a_killed_grader_repeats_only_the_grading(cluster, start, finish, out):
    start("--seeds", "2")
    until_running(out, 2)
    cluster.kill("GraderActor")
    assert [row["tries"] for row in finish(2)] == [1, 1]


def test_a_grader_that_died_while_idle_costs_no_try_of_a_grade(cluster, tmp_path, monkeypatch):
    """Otherwise the graders of one lost node could use up all tries of the next grade."""
    monkeypatch.setattr(grading_pool, "GRADE_TRIES", 1)
    monkeypatch.setattr(grading_pool, "MAX_GRADERS", 1)
    data = Store(prepared(tmp_path / "data", WINE))
    job = job_for_graders(tmp_path, data.url)
    wine = CompetitionRef(WINE, "official", CompetitionRecord.of(load_competition(WINE)))
    sample = (wine, data, f"{WINE}/prepared/public/sample_submission.csv")

    async def grade():
        async with asyncio.TaskGroup() as tasks:
            pool = grading_pool.GradingPool(job, tasks)
            for _ in range(2):
                report = tasks.create_task(pool.grade(grading_pool.Urgency.FINAL, "attempt", *sample))
                while not report.done():
                    pool.resize(0)
                    await asyncio.sleep(0.1)
                assert report.result().score == SAMPLE_SCORES[WINE]
                cluster.kill("GraderActor")
                until(lambda: not cluster.actors("GraderActor"), "the grader to be missed")
            pool.close()

    asyncio.run(grade())


def test_a_killed_controller_adopts_its_slots_and_still_has_the_secrets(cluster, start, finish, out):
    start("--seeds", "4")
    until_running(out, 2)
    slots = {slot["Pid"] for slot in cluster.actors("Slot")}
    killed = cluster.kill("Controller")
    until(lambda: [each for each in cluster.actors("Controller") if each["Pid"] != killed], "the restart")
    assert {slot["Pid"] for slot in cluster.actors("Slot")} == slots
    assert [row["tries"] for row in finish(4)] == [1] * 4


def test_a_slot_without_a_controller_saves_its_attempt_and_exits(cluster, cli, tmp_path, out, finish):
    import ray

    quiet = agent(tmp_path, "quiet", SUBMIT, AWAIT_GATE)
    arguments = sweep_arguments([quiet], prepared(tmp_path / "data", WINE), out, "--seeds", "3", "--detach")
    assert cli(*arguments).returncode == 0
    until_running(out, 2)
    ray.kill(ray.get_actor(controller_name(str(out))))
    open_gate(tmp_path / "data")
    until(lambda: not cluster.actors("Slot"), "the slots to exit")
    assert (len(list((out / "commits").iterdir())), rows_of(out)) == (2, [])
    assert cli(*arguments).returncode == 0
    assert [row["tries"] for row in finish(3)] == [1] * 3


def test_an_agent_that_submits_nothing_for_want_of_a_validator_is_tried_again(
    cluster, cli, tmp_path, out, finish
):
    import ray

    check = 'bash "$AGENT_DIR/../validate_submission.sh" "$DATA_DIR/sample_submission.csv"'
    careful = agent(tmp_path, "careful", AWAIT_GATE, f"{check} && {SUBMIT}")
    arguments = sweep_arguments([careful], prepared(tmp_path / "data", WINE), out, "--detach")
    assert cli(*arguments).returncode == 0
    until_running(out)
    ray.kill(ray.get_actor(controller_name(str(out))))
    open_gate(tmp_path / "data")
    until(lambda: not cluster.actors("Slot"), "the slot to exit")
    assert cli(*arguments).returncode == 0
    assert finish(1)[0]["tries"] == 2


def test_a_slot_of_an_earlier_command_saves_its_attempt_and_makes_room(cluster, cli, tmp_path, out):
    import ray

    cluster.add(gpus=1)
    data = prepared(tmp_path / "data", WINE)
    earlier, later = (
        sweep_arguments([agent(tmp_path, name, SUBMIT, AWAIT_GATE)], data, out, "--gpus", "1", "--detach")
        for name in ("earlier", "later")
    )
    assert cli(*earlier).returncode == 0
    (running,) = until_running(out)
    ray.kill(ray.get_actor(controller_name(str(out))))
    assert cli(*later).returncode == 0
    open_gate(data)
    mlebench_ray.open(out).wait(PATIENCE_S)
    assert [(row["agent"], row["status"]) for row in rows_of(out)] == [("later", "completed")]
    assert SweepFolder(out).tries.committed(running.attempt_id).status == "completed"


def test_losing_the_terminal_stops_nothing_and_the_same_command_follows_again(
    cluster, arguments, tmp_path, out
):
    with background([*arguments, "--seeds", "3"], tmp_path / "first"):
        until_running(out, 2)
    with background([*arguments, "--seeds", "3"], tmp_path / "second") as again:
        until(lambda: "following it again" in (tmp_path / "second").read_text(), "the second command")
        open_gate(tmp_path / "data")
        assert again.wait(PATIENCE_S) == 0
    assert [row["tries"] for row in one_sample_row_each(out, 3)] == [1] * 3


def test_a_node_that_was_only_cut_off_cannot_overwrite_its_retry(cluster, cli, tmp_path, finish, out):
    cut_off = cluster.add(gpus=1)
    quiet, data = agent(tmp_path, "quiet", SUBMIT, AWAIT_GATE), prepared(tmp_path / "data", WINE)
    assert cli(*sweep_arguments([quiet], data, out, "--gpus", "1", "--detach")).returncode == 0
    (attempt,) = until_running(out)
    slot = psutil.Process(cluster.actors("Slot")[0]["Pid"])
    frozen = cluster.processes(cut_off)
    for process in frozen:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.suspend()
    try:
        replacement = cluster.add(gpus=1)
        until_retried(out)
        (row,) = finish(1)
        # The slot comes back before its raylet learns that it was declared dead, and so runs to its end.
        for process in [slot, *slot.children(recursive=True)]:
            process.resume()
        tries = SweepFolder(out).tries
        until(
            lambda: tries.read(attempt.attempt_id, 1).status == "completed" or not survivors([slot]),
            "the slot",
        )
    finally:
        for process in survivors(frozen):
            process.resume()
    assert tries.read(attempt.attempt_id, 1).status == "completed", "the first try never came to commit"
    assert (row["tries"], row["try_number"], row["node_id"]) == (2, 2, replacement)
    assert tries.committed(attempt.attempt_id).number == 2
    assert rows_of(out) == [row]


def test_a_memory_hog_leaves_its_neighbour_unharmed(cluster, cli, tmp_path, out):
    cluster.add(cpus=2, gpus=2)
    eat = "python -c 'x = [bytearray(b\"x\" * 10**7) for _ in range(400)]'"
    agents = [agent(tmp_path, "neighbour", SUBMIT, AWAIT_GATE), agent(tmp_path, "hog", "sleep 3", eat)]
    data = prepared(tmp_path / "data", WINE)
    assert (
        cli(*sweep_arguments(agents, data, out, "--gpus", "1", "--memory", "400M", "--detach")).returncode
        == 0
    )
    until(lambda: rows_of(out), "the hog's row")
    until_running(out)
    open_gate(data)
    rows = mlebench_ray.open(out).wait(PATIENCE_S).results()
    assert rows[["agent", "status", "tries"]].to_numpy().tolist() == [
        ["hog", "out_of_memory", 1],
        ["neighbour", "completed", 1],
    ]


def test_a_node_with_a_full_disk_is_not_fed_attempt_after_attempt(cluster, start, finish, tmp_path, out):
    (small_disk := tmp_path / "small").mkdir()
    full = cluster.add(disk=small_disk, covered=small_disk)
    start("--seeds", "12")
    until_running(out, 2)
    until(lambda: len(list((out / "tries").iterdir())) > 3, "the full node to fail twice")
    time.sleep(3)
    rows = finish(12)
    tries = [record for row in rows for record in SweepFolder(out).tries.of(row["attempt_id"])]
    failed = [record for record in tries if record.node_id == full]
    assert 2 <= len(failed) <= 5
    assert all(record.fault == "node" and "disk" in record.reason.lower() for record in failed)


def test_a_node_where_no_slot_starts_does_not_stop_the_others(cluster, start, finish, out):
    def failed_starts():
        return len(cluster.actors("Slot", state="DEAD", node_id=damaged))

    damaged = cluster.add(cpus=HOPELESS_AFTER_STRIKES, unimportable=SLOTS_MODULE)
    start("--seeds", "8")
    until_running(out, 2)
    enough = failed_starts() + HOPELESS_AFTER_STRIKES
    until(lambda: failed_starts() >= enough, "slots to fail while no other starts")
    assert [row["tries"] for row in finish(8)] == [1] * 8


def test_a_sweep_whose_slots_start_nowhere_stops_with_the_cause(cluster, arguments, cli):
    for _ in range(3):
        cluster.add(gpus=1, unimportable=SLOTS_MODULE)
    result = cli(*arguments, "--gpus", "1", "--seeds", "3")
    assert result.returncode == 1
    assert "A slot cannot start" in result.stderr
    assert SLOTS_MODULE in result.stderr


def test_a_node_where_no_grader_starts_costs_no_grade(cluster, start, finish):
    cluster.add(cpus=0, resources={"grader": 4}, unimportable="mlebench_ray.grading.grader")
    start()
    finish(1)


def test_graders_that_cannot_start_do_not_crowd_the_head(cluster, tmp_path, out, monkeypatch):
    monkeypatch.setattr(grading_pool, "GROW_AFTER_S", -1)
    until(lambda: {node.name for node in live_nodes()} == set(cluster.nodes), "removed nodes to be missed")
    damaged = cluster.add(cpus=0, resources={"grader": 4}, unimportable="mlebench_ray.grading.grader")

    def count_after_fallback():
        until(lambda: len(cluster.actors("GraderActor", "DEAD", damaged)) == 4, "four graders to fail")
        until(lambda: len(cluster.actors("GraderActor")) >= 2, "graders on the head")
        until(lambda: not cluster.actors("GraderActor", "PENDING_CREATION"), "all graders to start")
        return len(cluster.actors("GraderActor"))

    async def grow():
        async with asyncio.TaskGroup() as tasks:
            pool = grading_pool.GradingPool(job_for_graders(tmp_path, str(tmp_path)), tasks)
            for _ in range(4):
                pool.resize(slots=100)
            assert await asyncio.to_thread(count_after_fallback) == 2
            pool.close()

    asyncio.run(grow())


def test_a_users_own_competition_travels_and_its_graders_fault_is_ours(cluster, cli, tmp_path, out):
    own = shutil.copytree(load_competition(WINE).folder, tmp_path / "my-wine")
    data = prepared(tmp_path / "data", own)
    arguments = sweep_arguments([agent(tmp_path, "quiet", SUBMIT, AWAIT_GATE)], data, out, competitions=[own])
    answers = data / "my-wine/prepared/private/test.csv"
    with background(arguments, tmp_path / "log") as command:
        until_running(out)
        answers.rename(tmp_path / "answers")
        own.rename(tmp_path / "elsewhere")
        open_gate(data)
        assert command.wait(PATIENCE_S) == 1
    (row,) = rows_of(out)
    assert (row["status"], row["score"], row["any_medal"]) == ("infra_failed", None, None)

    (tmp_path / "answers").rename(answers)
    (tmp_path / "elsewhere").rename(own)
    assert cli(*arguments).returncode == 0
    assert [(row["status"], row["score"], row["tries"]) for row in rows_of(out)] == [
        ("completed", 1.09861, 1)
    ]

    declaration = yaml.safe_load((own / "competition.yaml").read_text())
    declaration["grading"]["metric"] = "halved"
    declaration["grading"].pop("options", None)
    (own / "competition.yaml").write_text(yaml.safe_dump(declaration))
    (own / "grade.py").write_text("def halved(pairs):\n    return pairs.predicted.finite().mean() / 2\n")
    assert "regrade OUT -c FOLDER" in cli(*arguments).stderr
    mended = cli("regrade", out, "-c", own)
    assert mended.returncode == 0, mended.stderr
    assert [row["score"] for row in rows_of(out)] == [0.16667]
    assert 1.09861 in pd.read_parquet(out / "history/attempts").score.tolist()
    assert cli(*arguments).returncode == 0


def test_data_that_is_replaced_during_a_sweep_gives_no_result(cluster, cli, tmp_path, out):
    own = shutil.copytree(load_competition(WINE).folder, tmp_path / "my-wine")
    data, quiet = prepared(tmp_path / "data", own), agent(tmp_path, "quiet", SUBMIT, AWAIT_GATE)
    more = ["--seeds", "2", "--max-concurrent", "1", "--detach"]
    assert cli(*sweep_arguments([quiet], data, out, *more, competitions=[own])).returncode == 0
    until_running(out)
    declaration = yaml.safe_load((own / "competition.yaml").read_text())
    declaration["preparation"]["split"]["test_size"] = 0.3
    del declaration["checksums"]
    (own / "competition.yaml").write_text(yaml.safe_dump(declaration))
    other = prepared(tmp_path / "other", own)
    open_gate(other)
    earlier = data.rename(tmp_path / "earlier")
    other.rename(data)
    open_gate(earlier)
    rows = until(lambda: len(found := rows_of(out)) == 2 and found, "both rows")
    assert [(row["status"], row["valid_submission"]) for row in rows] == [("infra_failed", None)] * 2
    assert all("has changed since this sweep began" in row["reason"] for row in rows)
    assert [row["started_at"] is None for row in rows] == [False, True]
