"""Good and misbehaving agents on several nodes with S3, while something is killed every few seconds.

    python -m benchmarks.soak [--seed N] [--attempts N]

It fails unless every attempt ends with exactly one row, the right one, and nothing is left behind. The
seed fixes the order of the kills; what they hit also depends on timing.
"""

import argparse
import contextlib
import os
import random
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.sweeping import COMMAND, bucket, scratch, timed
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.progress import read_progress
from mlebench_ray.store.lease import is_held
from tests.cluster.harness import TestCluster, running_cluster
from tests.sweeps.helpers import (
    CANCER,
    SAMPLE_SCORES,
    SUBMIT,
    VALIDATE,
    WINE,
    agent,
    prepared,
    rows_of,
    sweep_arguments,
)

NODES, SLOTS_PER_NODE = 3, 2
KILL_EVERY_S = (4, 8)
VICTIMS = ["Slot", "GraderActor", "Controller"] * 2 + ["node"]  # a new node costs many seconds of CPU
SETTINGS = ("--time-limit", "15s", "--snapshot-every", "1s", "--memory", "200M")
SETTLING_S = 60
MARK = "86399"  # what the agents' stray processes sleep for, and are found by
FILE = '"$SUBMISSION_DIR/submission.csv"'

# What each agent does, the status that it must get, and whether its submission is valid.
AGENTS = {
    "quick": ([SUBMIT], "completed", True),
    "steady": ([SUBMIT, "sleep 2"], "completed", True),
    "careful": ([SUBMIT, f"timeout 5 {VALIDATE}", "true"], "completed", True),
    "crasher": ([SUBMIT, "exit 7"], "agent_error", True),
    "sleeper": ([SUBMIT, "trap '' TERM", f"sleep {MARK}"], "timeout", True),
    "hog": (
        [SUBMIT, "python -c 'import time; x = b\"x\" * 400_000_000; time.sleep(60)'"],
        "out_of_memory",
        True,
    ),
    "daemon": ([SUBMIT, f"(setsid sleep {MARK} &)"], "completed", True),
    "chatterer": ([SUBMIT, "yes | head -c 20000000"], "completed", True),
    "garbler": ([f"head -c 5000 /dev/urandom > {FILE}"], "completed", False),
    "linker": ([f"ln -s /etc/hostname {FILE}", 'mkfifo "$CODE_DIR/pipe"'], "completed", False),
}


class Chaos:
    def __init__(self, cluster: TestCluster, seed: int) -> None:
        self._cluster = cluster
        self._draw = random.Random(seed)
        self.nodes = [cluster.add(cpus=SLOTS_PER_NODE) for _ in range(NODES)]
        self.kills: Counter[str] = Counter()

    def strike(self) -> None:
        time.sleep(self._draw.uniform(*KILL_EVERY_S))
        kind, place = self._draw.choice(VICTIMS), self._draw.random()
        if kind == "node":
            self._cluster.remove(self.nodes.pop(int(place * NODES)))
            self.nodes.append(self._cluster.add(cpus=SLOTS_PER_NODE))
            self.kills[kind] += 1
        elif actors := self._cluster.actors(kind):
            with contextlib.suppress(ProcessLookupError):
                os.kill(actors[int(place * len(actors))]["Pid"], signal.SIGKILL)
                self.kills[kind] += 1


def wrong_rows(out: str) -> list[str]:
    rows, folder = rows_of(out), SweepFolder(out)
    counts = Counter(row["attempt_id"] for row in rows)
    planned = [attempt.id for attempt in folder.manifest().attempts()]
    problems = [f"{name} has {counts[name]} rows" for name in {*planned, *counts} if counts[name] != 1]
    snapshots = Counter(folder.snapshots.read()["attempt_id"].to_pylist())
    for row in rows:
        _, status, is_valid = AGENTS[row["agent"]]
        name, score = row["attempt_id"], SAMPLE_SCORES[row["competition_id"]] if is_valid else None
        if (row["status"], row["valid_submission"], row["score"]) != (status, is_valid, score):
            problems.append(f"{name} ({row['agent']}): {row['status']}, {row['score']}, {row['reason']}")
        elif row["try_number"] != folder.tries.committed(name).number or row["snapshots"] != snapshots[name]:
            problems.append(f"{name} does not show its committed try with all of its snapshots")
    return problems


def leftovers(cluster: TestCluster, disks: Path) -> list[str]:
    strays = [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", MARK]]
    actors = [kind for kind in ("Slot", "GraderActor", "Controller") if cluster.actors(kind)]
    return [*map(str, strays), *actors, *map(str, disks.glob("disk-*/workspaces/*"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--attempts", type=int, default=500)
    options = parser.parse_args()
    seeds, began = options.attempts // (2 * len(AGENTS)), time.monotonic()
    with scratch() as folder, bucket(folder) as root, running_cluster() as cluster:
        agents = [agent(folder, name, *lines) for name, (lines, _, _) in AGENTS.items()]
        data, out = prepared(f"{root}/data"), f"{root}/out"
        arguments = sweep_arguments(
            agents, data, out, *SETTINGS, "--seeds", seeds, competitions=(WINE, CANCER)
        )
        chaos, store = Chaos(cluster, options.seed), SweepFolder(out).store
        timed(*COMMAND, *arguments, "--detach")
        while (progress := read_progress(store)).state == "running" and is_held(store):
            chaos.strike()
            print(f"{progress.ended} of {progress.total}; killed {dict(chaos.kills)}", file=sys.stderr)
        if progress.state != "finished" or progress.without_result:
            print(f"Resuming: {progress.error or f'{progress.without_result} ran out of retries.'}")
            timed(*COMMAND, *arguments)
        deadline = time.monotonic() + SETTLING_S
        while (left := leftovers(cluster, cluster.folder)) and time.monotonic() < deadline:
            time.sleep(1)
        problems, rows = wrong_rows(out), rows_of(out)
    print(
        f"{len(rows)} rows from {sum(row['tries'] for row in rows)} tries in {time.monotonic() - began:.0f} s"
    )
    print(
        f"Killed: {dict(chaos.kills)}\nRows lost, doubled or wrong: {len(problems)}\nLeft behind: {len(left)}"
    )
    if problems or left:
        sys.exit("\n".join([*problems, *left]))


if __name__ == "__main__":
    main()
