"""A real model behind a real server: SmolLM2 under `transformers serve`, in an environment of its own."""

import json
import os
import socket
import subprocess
import sys

import pytest
import requests

from mlebench_ray.models.prices import Price
from mlebench_ray.plan.models import ModelTerms
from tests.attempt.helpers import eventually, python

pytestmark = [pytest.mark.agents, pytest.mark.timeout(1800)]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REQUIREMENTS = ["torch==2.13.0", "transformers[serving]==5.27.1", "requests"]
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
AGENT = f"""
import json, os, openai

client = openai.OpenAI()
chat = dict(model=os.environ["MODEL"], messages={QUESTION}, max_tokens=12)
responses = dict(model=os.environ["MODEL"], input={QUESTION}, max_output_tokens=8)

def report(text, *counts):
    print(json.dumps([text, *counts]))

reply = client.chat.completions.create(**chat)
report(reply.choices[0].message.content, reply.usage.prompt_tokens, reply.usage.completion_tokens)
chunks = list(client.chat.completions.create(**chat, stream=True, stream_options=dict(include_usage=True)))
text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
report(text, chunks[-1].usage.prompt_tokens, chunks[-1].usage.completion_tokens)
reply = client.responses.create(**responses)
report(reply.output_text, reply.usage.input_tokens, reply.usage.output_tokens)
reply = list(client.responses.create(**responses, stream=True))[-1].response
report(reply.output_text, reply.usage.input_tokens, reply.usage.output_tokens)
"""


@pytest.fixture(scope="module")
def server(request):
    """Its base URL. The environment and the weights stay in pytest's cache."""
    folder = request.config.cache.mkdir("model-server")
    programs, installed = folder / "venv" / "bin", folder / "installed"
    variables = os.environ | {"HF_HOME": str(folder / "hub"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    if not installed.exists() or installed.read_text() != str(REQUIREMENTS):
        patterns = ["*.json", "*.txt", "model.safetensors"]
        download = (
            f"import huggingface_hub as hub; hub.snapshot_download({MODEL!r}, allow_patterns={patterns})"
        )
        for command in (
            [sys.executable, "-m", "venv", programs.parent],
            [programs / "pip", "install", "--quiet", "--no-compile", *REQUIREMENTS],
            [programs / "python", "-c", download],
        ):
            subprocess.run(command, env=variables, check=True)
        installed.write_text(str(REQUIREMENTS))

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [programs / "transformers", "serve", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--device", "cpu", "--dtype", "float32"]
    with subprocess.Popen(command, env=variables | {"HF_HUB_OFFLINE": "1"}) as process:

        def is_up():
            assert process.poll() is None, "the server ended"
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(is_up, timeout_s=600)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def test_our_counts_equal_the_servers(trial, server):
    model = f"openai/{MODEL}"
    terms = ModelTerms(model=model, prices=[Price.parse(f"{model}=1,2")])
    outcome = trial.run(python(AGENT), models=terms, secrets={"OPENAI_BASE_URL": server}, time_limit_s=600)
    assert (outcome.status, outcome.notes) == ("completed", []), trial.log
    print(trial.log)

    texts, inputs, outputs = zip(*map(json.loads, trial.log.splitlines()), strict=True)
    lines = [json.loads(line) for line in trial.text("transcript.jsonl").splitlines()]
    assert len(texts) == 4 and all(texts) and "Paris" in texts[0]
    assert [(line["input_tokens"], line["output_tokens"]) for line in lines] == [
        *zip(inputs, outputs, strict=True)
    ]
    assert (outcome.input_tokens, outcome.output_tokens) == (sum(inputs), sum(outputs))
    assert outcome.cost_usd == pytest.approx((sum(inputs) + 2 * sum(outputs)) / 1e6)
    assert lines[1]["response"]["choices"][0]["message"]["content"] == texts[1]

    # The model is greedy, so the same question gives the same counts with no gateway in between.
    direct = requests.post(f"{server}/chat/completions", json=lines[0]["request"], timeout=300).json()[
        "usage"
    ]
    assert (direct["prompt_tokens"], direct["completion_tokens"]) == (inputs[0], outputs[0])
