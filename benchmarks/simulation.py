"""Many more seeds of the scheduler's simulation than `make test` runs.

python -m benchmarks.simulation [--seeds N] [--first N] [--processes N]
python -m benchmarks.simulation --replay SEED
"""

import argparse
import logging
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.scheduler.simulation.faults import FAULTS, simulate


def run(seed: int) -> tuple[list[str], Counter[str]]:
    world = simulate(seed)
    return world.checks.problems, Counter(event for _, event, *_ in world.trace)


def replay(seed: int) -> bool:
    world = simulate(seed)
    print(world.scenario)
    for seconds, *event in world.trace:
        print(f"{seconds:9.2f}", *event)
    print(*world.checks.problems or ["Every check holds."], sep="\n")
    return not world.checks.problems


def run_many(seeds: range, processes: int | None) -> bool:
    began, events, failed = time.perf_counter(), Counter(), 0
    with ProcessPoolExecutor(processes, initializer=logging.disable) as pool:
        for seed, (problems, counts) in zip(seeds, pool.map(run, seeds, chunksize=100), strict=True):
            events += counts
            if problems:
                failed += 1
                print(f"Seed {seed}: {problems[0]}", flush=True)
    faults = sum(events[fault.__name__] for fault in FAULTS)
    print(f"{len(seeds):,} seeds, {events['try']:,} tries and {faults:,} faults: {failed:,} seeds failed")
    print(f"{time.perf_counter() - began:.0f} s")
    return not failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--processes", type=int)
    parser.add_argument("--replay", type=int, metavar="SEED", help="print this seed's events")
    options = parser.parse_args()
    logging.disable()
    seeds = range(options.first, options.first + options.seeds)
    holds = run_many(seeds, options.processes) if options.replay is None else replay(options.replay)
    raise SystemExit(not holds)


if __name__ == "__main__":
    main()
