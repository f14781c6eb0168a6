"""A grader that dies or cannot start costs no result."""

import asyncio

import pytest

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.cluster import grading_pool
from mlebench_ray.cluster.capacity import Capacity, Node, live_nodes
from mlebench_ray.cluster.job import CompetitionRef, Launch
from mlebench_ray.cluster.node_checks import NodeEnvironment
from mlebench_ray.results.manifest import CompetitionRecord
from mlebench_ray.store import Store
from mlebench_ray.store.lease import Lease, Process
from tests.sweeps.helpers import (
    SAMPLE_SCORES,
    WINE,
    prepared,
    until,
    until_running,
)

pytestmark = pytest.mark.cluster


def job_for_graders(tmp_path, data_url):
    lease = Lease(launch="", process=Process.current())
    capacity = Capacity([], [Node("launchable", {"CPU": 1})])  # so that graders run on the head
    return Launch(str(tmp_path / "out"), data_url, lease, capacity, NodeEnvironment(), is_embedded=False)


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
