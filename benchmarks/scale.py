"""Whether a long sweep slows down or grows, and how fast a large one resumes.

python -m benchmarks.scale [--attempts N] [--rows N]
"""

import argparse
import statistics
import time
from pathlib import Path

import psutil

import mlebench_ray
from benchmarks.sweeping import COMMAND, scratch, timed
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.manifest import write_manifest
from mlebench_ray.results.progress import Progress, read_progress, write_progress
from mlebench_ray.units import MIB
from tests.cluster.harness import TestCluster, running_cluster
from tests.sweeps.helpers import (
    CANCER,
    SUBMIT,
    WINE,
    agent,
    one_sample_row_each,
    prepared,
    sweep_arguments,
    until,
)


def run_many(cluster: TestCluster, arguments: list[object], out: Path, attempts: int) -> None:
    timed(*COMMAND, *arguments, "--seeds", attempts // 2, "--detach")
    controller = psutil.Process(until(lambda: cluster.actors("Controller"))[0]["Pid"])
    memory: dict[int, list[int]] = {tenth: [] for tenth in range(10)}
    cpu_s = 0.0
    while (progress := read_progress(SweepFolder(out).store)).ended < attempts:
        if progress.state != "running":
            raise SystemExit(progress.error)
        if progress.ended:
            memory[progress.ended * 10 // attempts].append(controller.memory_info().rss)
        cpu_s = sum(controller.cpu_times()[:2])
        time.sleep(0.5)
    mlebench_ray.open(out).wait()
    starts = sorted(row["started_at"] for row in one_sample_row_each(out, attempts))
    tenth = attempts // 10
    first, last = ((part[-1] - part[0]).total_seconds() for part in (starts[:tenth], starts[-tenth:]))
    before, after = (statistics.median(memory[index]) / MIB for index in (0, 9))
    print(f"{attempts:,} attempts: {attempts / (starts[-1] - starts[0]).total_seconds():.1f} a second")
    print(f"Last tenth against first: time {last / first:.2f}, controller's memory {after / before:.2f}")
    print(f"Controller: {after:.0f} MiB at the end, {cpu_s / attempts * 1000:.0f} ms of CPU for each attempt")


def inflate(out: Path, rows: int) -> None:
    """Make the sweep one of `rows` finished attempts, by copying a row of each competition."""
    folder = SweepFolder(out)
    manifest, seeds = folder.manifest(), dict.fromkeys((WINE, CANCER), rows // 2)
    models = {
        each.competition_id: folder.attempts.rows_of(each.id) for each in manifest.attempts() if not each.seed
    }
    for config_id, planned in manifest.configurations.items():
        planned.seeds = manifest.launched[config_id] = seeds
    for attempt in manifest.attempts():
        changes = {"attempt_id": attempt.id, "seed": attempt.seed}
        folder.attempts.write(attempt.id, [models[attempt.competition_id][0].model_copy(update=changes)])
    write_manifest(folder.store, manifest)


def resume_many(arguments: list[object], out: Path, rows: int) -> None:
    inflate(out, rows)
    print(f"{rows:,} rows, rebuilding a lost index: {timed(*COMMAND, 'status', out):.1f} s")
    print(f"  status: {timed(*COMMAND, 'status', out):.1f} s")
    print(f"  report: {timed(*COMMAND, 'report', out):.1f} s")
    print(
        f"  resume with nothing left: {timed(*COMMAND, *arguments, '--seeds', rows // 2, '--detach'):.1f} s"
    )
    for path in sorted((out / "attempts").iterdir())[:10]:
        path.unlink()
    write_progress(SweepFolder(out).store, Progress(launch="interrupted"))
    began = time.perf_counter()
    timed(*COMMAND, *arguments, "--seeds", rows // 2, "--detach")
    until(lambda: read_progress(SweepFolder(out).store).total)
    print(f"  resume with 10 left, until a new controller has them: {time.perf_counter() - began:.1f} s")
    mlebench_ray.open(out).wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=2000)
    parser.add_argument("--rows", type=int, default=20_000)
    options = parser.parse_args()
    with scratch() as folder, running_cluster(cpus=2) as cluster:
        trivial, out = agent(folder, "trivial", SUBMIT), folder / "out"
        arguments = sweep_arguments([trivial], prepared(folder / "data"), out, competitions=(WINE, CANCER))
        run_many(cluster, arguments, out, options.attempts)
        resume_many(arguments, out, options.rows)


if __name__ == "__main__":
    main()
