"""Times what the model gateway adds to a call, and how soon a stream's first words get through it.

    python -m benchmarks.gateway

An agent in a real attempt calls a scripted provider on loopback, directly and through the gateway in turn.
It runs on the `process` back end, which has the same relay as the others but can also reach the provider.
"""

import http.client
import json
import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

from mlebench_ray.units import KIB, MIB, format_size

CALLS = 200
STREAMS = 30
PROMPT_BYTES = (10 * KIB, 100 * KIB, MIB)
HOLD_S = 0.2  # between a stream's first words and the rest
PAUSE_S = 0.003
MODEL = "gpt-4o"  # priced from the table, as most are
TURN = "Epoch 3: the loss is 0.4172, and 'val_auc' is \"0.9031\".\n" * 18


class Client:
    def __init__(self, url: str, key: str) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc)
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

    def time_ms(self, body: bytes) -> float:
        """Until the reply's first line, which is all of a plain one."""
        began = time.perf_counter()
        self._connection.request("POST", "/v1/chat/completions", body, self._headers)
        reply = self._connection.getresponse()
        first = reply.readline()
        elapsed_ms = 1000 * (time.perf_counter() - began)
        reply.read()
        if reply.status != 200 or b"Hel" not in first:
            raise RuntimeError(first)
        time.sleep(PAUSE_S)
        return elapsed_ms


def request(size: int, stream: bool) -> bytes:
    messages = [{"role": "user", "content": TURN}] * (size // len(TURN))
    return json.dumps({"model": MODEL, "messages": messages, "stream": stream}).encode()


def be_the_agent(direct: Client) -> None:
    gateway = Client(os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"])
    cases = [(f"reply, {format_size(size)} prompt", request(size, False), CALLS) for size in PROMPT_BYTES]
    cases.append((f"first words, rest held {HOLD_S * 1000:.0f} ms", request(PROMPT_BYTES[1], True), STREAMS))
    print(f"{'median ms':32}{'direct':>9}{'gateway':>9}{'added':>9}")
    for name, body, calls in cases:
        pairs = [(direct.time_ms(body), gateway.time_ms(body)) for _ in range(calls)]
        without, through = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name:32}{without:9.2f}{through:9.2f}{through - without:9.2f}")


def main() -> None:
    from mlebench_ray.plan.models import ModelTerms
    from tests.attempt.helpers import REPOSITORY, Trial
    from tests.gateway.provider import Call, Provider, Reply

    def script(call: Call) -> Reply:
        provider.calls.clear()  # it would keep every prompt
        if not call.streamed:
            return Reply("Hello.")
        threading.Timer(HOLD_S, (hold := threading.Event()).set).start()
        return Reply("Hello.", hold=hold)

    with tempfile.TemporaryDirectory() as folder, Provider(script, key=None) as provider:
        trial = Trial(Path(folder), "process")
        terms = ModelTerms(model=f"openai/{MODEL}", max_cost_usd=1000)
        start = f'cd "{REPOSITORY}"; python -m benchmarks.gateway {provider.url}'
        slot = trial.spawn(start, models=terms, secrets=provider.environment, cpus=os.cpu_count())
        outcome = json.loads(slot.communicate()[0])
        print(trial.log, end="")
    if outcome.get("status") != "completed" or outcome["notes"]:
        sys.exit(f"The attempt went wrong: {outcome}")


if __name__ == "__main__":
    be_the_agent(Client(sys.argv[1], "none")) if sys.argv[1:] else main()
