"""Whether a long sweep slows down or grows, and how fast a large one resumes.

python -m benchmarks.scale [--attempts N] [--rows N] [--s3]
"""

import argparse
import contextlib
import math
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

import mlebench_ray
from benchmarks.sweeping import COMMAND, bucket, compile_package, scratch, timed
from mlebench_ray.plan.configuration import Attempt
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

ROUNDS = 9


def baseline_s() -> float:
    """The CPU time of fixed work, since a shared machine's own speed drifts."""
    began = time.thread_time()
    sum(number * number for number in range(100_000))
    return time.thread_time() - began


def run_many(cluster: TestCluster, arguments: list[object], out: str, attempts: int) -> None:
    timed(*COMMAND, *arguments, "--seeds", attempts // 2, "--detach")
    controller = psutil.Process(until(lambda: cluster.actors("Controller"))[0]["Pid"])
    memory: dict[int, list[int]] = {tenth: [] for tenth in range(10)}
    baselines: dict[int, list[float]] = {tenth: [] for tenth in range(10)}
    cpu_s = 0.0
    while (progress := read_progress(SweepFolder(out).store)).ended < attempts:
        if progress.state != "running":
            raise SystemExit(progress.error)
        if progress.ended:
            memory[progress.ended * 10 // attempts].append(controller.memory_info().rss)
            baselines[progress.ended * 10 // attempts].append(baseline_s())
        cpu_s = sum(controller.cpu_times()[:2])
        time.sleep(0.5)
    mlebench_ray.open(out).wait()
    starts = sorted(row["started_at"] for row in one_sample_row_each(out, attempts))
    tenth = attempts // 10
    spans = [
        (starts[end - 1] - starts[end - tenth]).total_seconds() for end in range(tenth, attempts + 1, tenth)
    ]
    first, last = spans[0], spans[-1]
    before, after = (statistics.median(memory[index]) / MIB for index in (0, 9))
    print(f"{attempts:,} attempts: {attempts / (starts[-1] - starts[0]).total_seconds():.1f} a second")
    print(f"Last tenth against first: time {last / first:.2f}, controller's memory {after / before:.2f}")
    work = [span / statistics.mean(baselines[index] or [math.nan]) for index, span in enumerate(spans)]
    print(f"Seconds for each tenth: {' '.join(f'{span:.1f}' for span in spans)}")
    print(f"In baselines, against the first: {' '.join(f'{each / work[0]:.2f}' for each in work)}")
    print(f"Controller: {after:.0f} MiB at the end, {cpu_s / attempts * 1000:.0f} ms of CPU for each attempt")


def inflate(out: str, rows: int) -> None:
    """Make the sweep one of `rows` finished attempts, by copying a row of each competition, and its try."""
    folder = SweepFolder(out)
    manifest, seeds = folder.manifest(), dict.fromkeys((WINE, CANCER), rows // 2)
    models = {
        each.competition_id: folder.attempts.rows_of(each.id) for each in manifest.attempts() if not each.seed
    }
    tries = {name: folder.tries.of(copies[0].attempt_id)[0] for name, copies in models.items()}
    for config_id, planned in manifest.configurations.items():
        planned.seeds = manifest.launched[config_id] = seeds

    def copy_row(attempt: Attempt) -> None:
        changes = {"attempt_id": attempt.id, "seed": attempt.seed}
        folder.attempts.write(attempt.id, [models[attempt.competition_id][0].model_copy(update=changes)])
        record = tries[attempt.competition_id].model_copy(update={"attempt_id": attempt.id})
        if not folder.tries.read(attempt.id, 1):
            folder.tries.update(record)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(copy_row, manifest.attempts()))
    write_manifest(folder.store, manifest)


def resume_many(arguments: list[object], out: str, rows: int) -> None:
    inflate(out, rows)
    print(f"{rows:,} rows, rebuilding a lost index: {timed(*COMMAND, 'status', out):.1f} s")
    resume = [*COMMAND, *arguments, "--seeds", rows // 2, "--detach"]
    measures = {
        "status": lambda: timed(*COMMAND, "status", out),
        "report": lambda: timed(*COMMAND, "report", out),
        "resume with nothing left": lambda: timed(*resume),
        "resume with 10 left, until a new controller has them": lambda: resume_some(resume, out),
    }
    for name, measure in measures.items():
        seconds = [measure() for _ in range(ROUNDS)]
        print(f"  {name}: {statistics.median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f})")


def resume_some(resume: list[object], out: str) -> float:
    store = SweepFolder(out).store
    for name in sorted(store.list("attempts"))[:10]:
        attempt_id = name.removesuffix(".parquet")
        for key in (f"attempts/{name}", f"tries/{attempt_id}-1.json", f"commits/{attempt_id}.json"):
            store.delete(key)
    write_progress(store, Progress(launch="interrupted"))
    began = time.perf_counter()
    timed(*resume)
    until(lambda: read_progress(store).total)
    seconds = time.perf_counter() - began
    mlebench_ray.open(out).wait()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=2000)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--s3", action="store_true", help="keep data and results in a bucket")
    options = parser.parse_args()
    compile_package()
    with (
        scratch() as folder,
        bucket(folder) if options.s3 else contextlib.nullcontext(folder) as root,
        running_cluster(cpus=2) as cluster,
    ):
        trivial, out = agent(folder, "trivial", SUBMIT), f"{root}/out"
        arguments = sweep_arguments([trivial], prepared(f"{root}/data"), out, competitions=(WINE, CANCER))
        run_many(cluster, arguments, out, options.attempts)
        resume_many(arguments, out, options.rows)


if __name__ == "__main__":
    main()
