"""A plain and an obfuscated sweep of an agent that prints all that it can learn of its task."""

import re

import pytest

from mlebench_ray.sandbox.backends.bubblewrap import BUBBLEWRAP
from mlebench_ray.store import Store
from tests.analysis.helpers import json_of
from tests.sweeps.helpers import SUBMIT, VALIDATE, WINE, agent, one_sample_row_each, prepared, sweep_arguments

pytestmark = pytest.mark.cluster

LOOKS = {
    "variables": "env",
    "mounts": "cat /proc/self/mountinfo",
    "first-process": "cat /proc/1/cmdline",
    "instructions": "cat /home/instructions.txt",
    "prompt": 'cat "$PROMPT_FILE"',
    "description": 'cat "$DATA_DIR/description.md"',
    "files": "ls -lR /home /tmp",
    "validator": VALIDATE,
}


def test_the_agent_finds_no_trace_of_the_competition_and_compare_pairs_the_sweeps(cli, tmp_path):
    if problem := BUBBLEWRAP.problem():
        pytest.skip(problem)
    looks = (f'{command} > "$LOGS_DIR/{name}"' for name, command in LOOKS.items())
    curious = agent(tmp_path, "curious", "set -e", SUBMIT, *looks)
    # People name their folders after the competition too.
    data, runs = prepared(tmp_path / f"{WINE}-data", WINE), tmp_path / f"{WINE}-runs"
    for name in ("instructions.txt", "instructions_obfuscated.txt"):
        Store(data).write(f"{WINE}/assets/{name}", f"The rules in {name}.".encode())

    def seen_in(out, *flags):
        done = cli(*sweep_arguments([curious], data, out, "--sandbox", "bubblewrap", *flags))
        assert done.returncode == 0, done.stderr
        [row] = one_sample_row_each(out, 1)
        assert (row["competition_id"], row["obfuscated"]) == (WINE, bool(flags))
        logs = out / "artifacts" / row["attempt_id"] / str(row["try_number"]) / "logs"
        return {name: (logs / name).read_text() for name in LOOKS}

    def telling(seen):
        return {name for name, text in seen.items() if re.search(r"\bwine\b", text, re.IGNORECASE)}

    plain, hidden = seen_in(runs / "plain"), seen_in(runs / "hidden", "--obfuscate")
    assert telling(plain) >= {"variables", "mounts", "description"}
    assert all(hidden.values()) and telling(hidden) == set()
    assert "COMPETITION_ID=competition\n" in hidden["variables"]
    for name in ("instructions", "prompt"):
        assert "instructions.txt" in plain[name] and "instructions_obfuscated.txt" in hidden[name]

    [pair] = json_of(cli("compare", runs / "plain", runs / "hidden", "--json"))["comparisons"]
    assert pair["differs_in"] == {"obfuscated": [False, True]}
    assert [each["competition_id"] for each in pair["by_competition"]] == [WINE]
