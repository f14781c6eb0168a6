"""Sweeps with their data and results in a real S3 server."""

import re
import time

import pandas as pd
import pytest
import ray

import mlebench_ray
from mlebench_ray.cluster.actors.launch import controller_name
from mlebench_ray.store import Store
from tests.cluster.harness import running_cluster
from tests.s3 import KEYS, bucket, s3  # noqa: F401
from tests.sweeps.helpers import (
    AWAIT_GATE,
    CANCER,
    SUBMIT,
    TIMEOUT_S,
    VALIDATE,
    WINE,
    agent,
    background,
    one_sample_row_each,
    open_gate,
    prepared,
    rows_of,
    sweep_arguments,
    until,
    until_running,
)

pytestmark = pytest.mark.cluster


def test_the_next_data_is_fetched_meanwhile_and_no_answers_reach_a_workers_disk(bucket, cli, tmp_path):  # noqa: F811
    data, out, disk = prepared(f"{bucket}/data"), f"{bucket}/out", tmp_path / "disk"
    gated = agent(tmp_path, "gated", SUBMIT, AWAIT_GATE, VALIDATE)
    with running_cluster() as cluster:
        cluster.add(disk=disk)
        arguments = sweep_arguments(
            [gated], data, out, "--seeds", "1", "--detach", competitions=(WINE, CANCER)
        )
        assert cli(*arguments).returncode == 0
        until_running(out)
        until(lambda: len(list(disk.rglob("description.md"))) >= 2, "both competitions on the node")
        assert rows_of(out) == []
        for description in disk.rglob("public/description.md"):
            description.with_name("gate").mkdir()
        mlebench_ray.open(out).wait(TIMEOUT_S)
    assert [row["validations"] for row in one_sample_row_each(out, 2)] == [1, 1]
    assert len(pd.read_parquet(f"{out}/attempts")) == 2
    assert not list(disk.rglob("private"))


def test_a_store_that_is_down_for_30_seconds_costs_no_try(s3, bucket, tmp_path):  # noqa: F811
    data, out = prepared(tmp_path / "data", WINE), f"{bucket}/out"
    arguments = sweep_arguments([agent(tmp_path, "gated", SUBMIT, AWAIT_GATE)], data, out, "--seeds", "4")
    with running_cluster() as cluster:
        cluster.add(cpus=2)
        with background(arguments, tmp_path / "log") as command:
            until_running(out, 2)
            with s3.outage():
                open_gate(data)
                time.sleep(30)
            assert command.wait(TIMEOUT_S) == 0
    assert [row["tries"] for row in one_sample_row_each(out, 4)] == [1] * 4


def test_a_controller_that_restarts_during_an_outage_waits_for_the_store(s3, bucket, cli, tmp_path):  # noqa: F811
    data, out = prepared(tmp_path / "data", WINE), f"{bucket}/out"
    arguments = sweep_arguments([agent(tmp_path, "gated", SUBMIT, AWAIT_GATE)], data, out, "--seeds", "2")
    with running_cluster(cpus=1) as cluster:
        assert cli(*arguments, "--detach").returncode == 0
        until_running(out)
        with s3.outage():
            killed = cluster.kill("Controller")
            until(lambda: {each["Pid"] for each in cluster.actors("Controller")} - {killed}, "a restart")
        open_gate(data)
        mlebench_ray.open(out).wait(TIMEOUT_S)
    assert [row["tries"] for row in one_sample_row_each(out, 2)] == [1, 1]


def test_a_head_without_access_refuses_and_nothing_is_lost(bucket, cli, tmp_path, monkeypatch):  # noqa: F811
    data, begun, new = prepared(tmp_path / "data", WINE), f"{bucket}/begun", f"{bucket}/new"
    gated = agent(tmp_path, "gated", SUBMIT, f'[ "$SEED" = 0 ] || {AWAIT_GATE}')

    def launch(out, *more):
        return cli(*sweep_arguments([gated], data, out, "--seeds", "2", "--detach", *more))

    with running_cluster(cpus=1):
        assert launch(begun).returncode == 0
        (first,) = until(lambda: rows_of(begun), "the first row")
    open_gate(data)
    before = Store(bucket).list()

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-key")
    with running_cluster(cpus=1) as cluster:
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", KEYS["AWS_SECRET_ACCESS_KEY"])
        for out, *more in [(new,), (begun, "--max-concurrent", "1"), (begun,)]:
            refusal = launch(out, *more)
            assert refusal.returncode == 1
            assert re.match(rf"Error: On the node.*: Cannot read {out}/.* your access\.\n$", refusal.stderr)
            assert Store(bucket).list() == before
        assert not cluster.actors("Controller")

        # In the place of a controller that is waiting for its access to come back.
        stalled = ray.remote(type("Stalled", (), {})).options(name=controller_name(begun)).remote()
        assert launch(begun).stderr.startswith("Error: On the node")
        assert ray.get(stalled.__ray_ready__.remote())

    with running_cluster(cpus=1):
        assert launch(begun).returncode == 0
        mlebench_ray.open(begun).wait(TIMEOUT_S)
    assert one_sample_row_each(begun, 2)[0] == first


def test_a_new_cluster_resumes_a_lost_one_from_the_store_alone(bucket, cli, tmp_path):  # noqa: F811
    data, out = prepared(tmp_path / "data", WINE), f"{bucket}/out"
    gated = agent(tmp_path, "gated", SUBMIT, f'[ "$SEED" = 0 ] || {AWAIT_GATE}')
    arguments = sweep_arguments([gated], data, out, "--seeds", "3")
    with running_cluster() as cluster:
        cluster.add()
        assert cli(*arguments, "--detach").returncode == 0
        (first,) = until(lambda: rows_of(out), "the first row")
        until(lambda: [each for each in until_running(out) if each.seed == 1], "the second attempt")
    open_gate(data)
    with running_cluster() as cluster:
        cluster.add()
        result = cli(*arguments, "--address", cluster.address)
        assert result.returncode == 0, result.stderr
    rows = one_sample_row_each(out, 3)
    assert rows[0] == first
    assert [row["tries"] for row in rows] == [1, 2, 1]
