"""What the harness costs around an agent: starting, passing a GPU on, and holding a slot.

    python -m benchmarks.overheads

The GPU is a logical one, so the figures leave out the check that a real GPU works inside the sandbox.
"""

import itertools
import statistics
import sys
from pathlib import Path

from benchmarks.sweeping import COMMAND, bucket, scratch, timed
from tests.cluster.harness import running_cluster
from tests.sweeps.helpers import CANCER, SUBMIT, WINE, agent, one_sample_row_each, prepared, sweep_arguments

HELP_ROUNDS = 15
HANDOFFS = 30
ATTEMPT_S = 60


def help_time() -> None:
    rounds = [(timed(*COMMAND, "--help"), timed(sys.executable, "-c", "pass")) for _ in range(HELP_ROUNDS)]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    print(f"--help: {ours:.2f} s, {ours / bare:.0f} times a bare Python's start")


def demo_time(folder: Path) -> None:
    seconds = timed("make", "demo", f"DEMO_OUT={folder / 'demo'}", cwd=Path(__file__).parents[1])
    print(f"make demo, after installation: {seconds:.0f} s")


def handoff(folder: Path, root: str) -> None:
    quick = agent(folder, "quick", SUBMIT, "sleep 1")
    arguments = sweep_arguments([quick], f"{root}/data", out := f"{root}/handoff", "--gpus", "1")
    timed(*COMMAND, *arguments, "--seeds", HANDOFFS + 1, "--max-concurrent", "1")
    rows = sorted(one_sample_row_each(out, HANDOFFS + 1), key=lambda row: row["started_at"])
    gaps = [(b["started_at"] - a["finished_at"]).total_seconds() for a, b in itertools.pairwise(rows)]
    delays = [(row["graded_at"] - row["finished_at"]).total_seconds() for row in rows]
    print(
        f"GPU handoff, data and results on S3: median {statistics.median(gaps):.2f} s, most {max(gaps):.2f} s"
    )
    print(f"From an agent's end to its grade: median {statistics.median(delays):.2f} s")


def slot_share(folder: Path, root: str) -> None:
    slow = agent(folder, "slow", SUBMIT, f"sleep {ATTEMPT_S}")
    out, competitions = f"{root}/share", (WINE, CANCER)
    arguments = sweep_arguments([slow], f"{root}/data", out, "--gpus", "1", competitions=competitions)
    timed(*COMMAND, *arguments, "--seeds", "3")
    rows = one_sample_row_each(out, 6)
    share = sum(row["agent_seconds"] for row in rows) / sum(row["reserved_seconds"] for row in rows)
    print(f"The agent's share of reserved time, {ATTEMPT_S} s attempts on S3: {share:.1%}")


def main() -> None:
    with scratch() as folder:
        help_time()
        demo_time(folder)
        with bucket(folder) as root, running_cluster() as cluster:
            prepared(f"{root}/data")
            cluster.add(cpus=2, gpus=2)
            slot_share(folder, root)
            handoff(folder, root)


if __name__ == "__main__":
    main()
