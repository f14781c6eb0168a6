"""Docker or Podman, through the command line that they share."""

import functools
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlebench_ray.errors import NodeFault
from mlebench_ray.text import one_line

VARIABLE = "MLEBENCH_RAY_ENGINE"
CALL_TIMEOUT_S = 600
_INFO_TIMEOUT_S = 60
_CURE = "check the container engine"
_ERROR = re.compile(r"(docker: )?Error\b")
_ADVICE = re.compile(r"Usage:|(Run|See) '")


@dataclass(frozen=True)
class Engine:
    program: str
    is_podman: bool = False
    is_rootless: bool = False

    def call(self, *arguments: str | Path, timeout_s: float | None = None) -> str:
        name = f"`{Path(self.program).name} {arguments[0]}`"
        try:
            done = subprocess.run(
                [self.program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=timeout_s or CALL_TIMEOUT_S,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise NodeFault(f"{name} gave no answer in {error.timeout:g} s; {_CURE}.") from error
        if done.returncode:
            raise NodeFault(f"{name} failed ({cause_in(done.stderr)}); {_CURE}.")
        return done.stdout

    def inspect(self, kind: str, name: str) -> dict[str, Any]:
        try:
            return json.loads(self.call(kind, "inspect", name))[0]
        except (ValueError, LookupError) as error:
            raise NodeFault(f"The description of {name} is unreadable; {_CURE}.") from error

    def image_id(self, name: str) -> str | None:
        try:
            return self.inspect("image", name)["Id"]
        except NodeFault:
            return None


def find_engine() -> Engine:
    """The one that `MLEBENCH_RAY_ENGINE` names, or else the first of Docker and Podman that answers."""
    named = os.environ.get(VARIABLE)
    fault = NodeFault(
        f"{VARIABLE} names {named}, which is not a program here; correct or unset it."
        if named
        else "No container engine is installed; install Docker or Podman."
    )
    for program in filter(None, map(shutil.which, [named] if named else ["docker", "podman"])):
        try:
            return _describe(str(Path(program).absolute()))
        except NodeFault as refusal:
            fault = refusal
    raise fault


@functools.cache
def _describe(program: str) -> Engine:
    answer = Engine(program).call("info", "--format", "{{json .}}", timeout_s=_INFO_TIMEOUT_S)
    try:
        facts = json.loads(answer)
        if "host" in facts:  # by the answer, since `docker` may be Podman under another name
            return Engine(program, is_podman=True, is_rootless=facts["host"]["security"]["rootless"])
        errors = facts.get("ServerErrors")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise NodeFault(f"{program} is neither Docker nor Podman; correct {VARIABLE}.") from error
    if errors:
        raise NodeFault(f"{program} has no daemon to talk to ({one_line(errors[0])}); start it.")
    options = facts.get("SecurityOptions") or ()
    return Engine(program, is_podman=False, is_rootless="name=rootless" in options)


def cause_in(errors: str) -> str:
    """The line that says what went wrong: warnings come before it, and advice and summaries after."""
    lines = [line for line in errors.splitlines() if line.strip() and not _ADVICE.match(line)]
    return one_line(next(filter(_ERROR.match, lines), lines[-1] if lines else "it gave no reason"))
