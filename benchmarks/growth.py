"""Shows how a slot's CPU time and memory grow with what an agent puts out, at ten times the usual size.

    python -m benchmarks.growth

Each figure is from a real attempt in a process of its own, and leaves the agent's own work out.
The agent holds a secret, so all that is saved goes through redaction.
"""

import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from mlebench_ray.plan.models import ModelTerms
from mlebench_ray.units import KIB, MIB, format_size
from tests.attempt.helpers import Trial, python
from tests.gateway.provider import Call, Provider

ROUNDS = 3
LINES = "yes 'Epoch 3: the loss is 0.4172, and the score is 0.9031.'"
ASK = """
import json, os, urllib.request
body = json.dumps({{"model": "gpt-4o", "messages": [{{"role": "user", "content": "word " * 200}}] * {turns}}})
key = {{"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode(), key)
for _ in range({calls}):
    urllib.request.urlopen(request).read()
"""


class Workload(NamedTuple):
    usual: int  # ten times this is just below the limit, where there is one within reach
    name: Callable[[int], str]
    script: Callable[[int], str]


WORKLOADS = [
    Workload(
        1536 * KIB, lambda size: f"A log of {format_size(size)}", lambda size: f"{LINES} | head -c {size}"
    ),
    Workload(
        500,
        lambda count: f"{count} files of 4KiB",
        lambda count: f"{LINES} | head -c {count * 4 * KIB} | split -b 4K -a 4 - code/",
    ),
    Workload(
        25 * MIB,
        lambda size: f"An artifact of {format_size(size)}",
        lambda size: f"{LINES} | head -c {size} > logs/large",
    ),
    Workload(
        50 * MIB,
        lambda size: f"A submission of {format_size(size)}, validated",
        lambda size: f"cd submission; {LINES} | head -c {size} > submission.csv; ../validate_submission.sh *",
    ),
    Workload(
        3000,
        lambda turns: f"5 requests of {turns / 1000:g} MB",
        lambda turns: python(ASK.format(turns=turns, calls=5)),
    ),
    Workload(
        100,
        lambda calls: f"{calls} requests of 100 kB",
        lambda calls: python(ASK.format(turns=100, calls=calls)),
    ),
]


def attempt(script: str, variables: dict[str, str]) -> tuple[float, float]:
    """This process's CPU seconds and peak MiB."""
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), "process")
        settings = {
            "models": ModelTerms(model="openai/gpt-4o"),
            "secrets": variables | {"TOKEN": "made-up-token"},
            "agent": {"env_vars": {"TOKEN": "${{ secrets.TOKEN }}"}},
        }
        trial.run("true", **settings)  # loads the price table
        began = time.process_time()
        outcome = trial.run(f"set -e\n{script}", **settings)
        seconds = time.process_time() - began
    if outcome.status != "completed" or outcome.notes:
        raise RuntimeError(f"The attempt went wrong: {outcome}")
    return seconds, int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / KIB


def main() -> None:
    def answer(_: Call) -> str:
        provider.calls.clear()  # it would keep every prompt
        return "Hello."

    def least(script: str) -> tuple[float, float]:
        rounds = [fresh.submit(attempt, script, provider.environment).result() for _ in range(ROUNDS)]
        seconds, peak = map(min, zip(*rounds, strict=True))
        return seconds, peak

    with (
        Provider(answer) as provider,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        columns = "".join(f"{unit:>8}{'tenfold':>9}{'ratio':>7}" for unit in ("CPU s", "MiB"))
        print(f"{f'least of {ROUNDS}':36}{columns}")
        seconds, peak = least("true")
        print(f"{'An agent that does nothing':36}{seconds:8.2f}{'':16}{peak:8.0f}")
        for usual, name, script in WORKLOADS:
            (seconds, peak), (longer, higher) = least(script(usual)), least(script(10 * usual))
            cpu = f"{seconds:8.2f}{longer:9.2f}{longer / seconds:7.1f}"
            print(f"{name(usual):36}{cpu}{peak:8.0f}{higher:9.0f}{higher / peak:7.1f}", flush=True)


if __name__ == "__main__":
    main()
