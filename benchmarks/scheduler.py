"""The real scheduler with 1,000 simulated slots and 100,000 attempts of a day, against a small sweep.

python -m benchmarks.scheduler [--slots N] [--attempts N] [--steps N]
"""

import argparse
import asyncio
import resource
import statistics
import time

import psutil

from mlebench_ray.units import MIB
from tests.scheduler.simulation.clock import run_simulated
from tests.scheduler.simulation.faults import lose_node
from tests.scheduler.simulation.world import Scenario, World

COMPETITIONS = 50
HOUR_S = 3600
DAY_S = 24 * HOUR_S
NODE_LIFE_S = 40 * DAY_S


async def sweep(slots: int, attempts: int, steps: int) -> float:
    """Prints its figures, and returns the CPU seconds for each attempt."""
    scenario = Scenario(
        nodes=((1, False),) * slots,
        competitions=COMPETITIONS,
        seeds=attempts // COMPETITIONS,
        attempt_s=DAY_S,
        staging_s=600,
        steps=steps,
        grade_s=2,
        poll_s=NODE_LIFE_S / slots,
    )
    world = World(scenario)
    world.trace, began = None, time.process_time()
    launch, tenths, busy, views = world.spawn(world.launch()), [began], [], []
    await asyncio.sleep(60)
    queued_bytes = psutil.Process().memory_info().rss
    while not (await asyncio.wait([launch], timeout=scenario.poll_s))[0]:
        world.spawn(lose_node(world))
        if len(world.folder.rows) * 10 // attempts >= len(tenths):
            tenths.append(time.process_time())
            progress = world.controller.scheduler.progress()
            views.append((len(progress.model_dump_json()), time.process_time() - tenths[-1]))
            busy.append(sum(each.phase == "running" for each in progress.active) / slots)
    cpu_s = (time.process_time() - began) / attempts
    world.checks.at_the_end()
    if world.checks.problems:
        raise SystemExit(world.checks.problems[0])
    tries, snapshots = (
        sum(map(len, each.values())) for each in (world.checks.workers, world.folder.snapshots)
    )
    calls, (size, view_s) = world.folder.calls, max(views)
    print(f"{slots:,} slots, {attempts:,} attempts, {tries:,} tries, {snapshots:,} snapshots; all rows right")
    print(f"  {world.loop.time() / DAY_S:.1f} days, of which the agents need {attempts / slots:.1f}")
    print(f"  Slots with a running agent: {statistics.mean(busy[:8]):.1%}")
    print(f"  CPU for each attempt, the simulated world's included: {cpu_s * 1000:.2f} ms")
    print(f"  The ninth tenth against the second: {(tenths[9] - tenths[8]) / (tenths[2] - tenths[1]):.2f}")
    print(f"  Store calls for each attempt: {calls.total() / attempts:.1f}")
    print(f"  progress.json: {size / 1000:.0f} kB, made in {view_s * 1000:.0f} ms")
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"  Memory with all attempts queued: {queued_bytes / MIB:,.0f} MiB")
    print(f"  Peak memory, with the whole simulated store: {peak_kib / 1024:,.0f} MiB")
    return cpu_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=1000)
    parser.add_argument("--attempts", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=3, help="of an agent; three in ten save a snapshot")
    options = parser.parse_args()
    small_s = run_simulated(sweep(options.slots // 20, options.attempts // 20, options.steps))
    large_s = run_simulated(sweep(options.slots, options.attempts, options.steps))
    print(f"CPU for each attempt, large against small: {large_s / small_s:.2f}")


if __name__ == "__main__":
    main()
