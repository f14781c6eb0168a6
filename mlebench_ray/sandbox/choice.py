"""Which back end runs an agent."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

from mlebench_ray.catalog.agents import Agent
from mlebench_ray.errors import MlebenchError, NodeFault, UsageError
from mlebench_ray.sandbox import bubblewrap, process
from mlebench_ray.sandbox.protocol import Backend, SandboxSpec
from mlebench_ray.units import GIB

BACKENDS: dict[str, Backend] = {"bubblewrap": bubblewrap.open_sandbox, "process": process.open_sandbox}
SANDBOXES = ("auto", *BACKENDS)


def choose_sandbox(requested: str, agent: Agent) -> str:
    """The name of a back end that works on this machine."""
    if requested not in SANDBOXES:
        raise UsageError(f"There is no sandbox called {requested!r}; choose from {', '.join(SANDBOXES)}.")
    if requested == "process":
        return requested
    if requested == "auto" and (agent.image or agent.dockerfile):
        raise MlebenchError(
            f"Agent {agent.name} names a container image, and there is no container back end; "
            "pass --sandbox bubblewrap to run its start script in this Python environment."
        )
    problem = bubblewrap_problem()
    if problem is None:
        return "bubblewrap"
    if requested == "auto" and not agent.runs_generated_code:
        return "process"
    raise MlebenchError(f"{problem}, or pass --sandbox process to run {agent.name} with no isolation.")


@functools.cache
def bubblewrap_problem() -> str | None:
    """The cause and the cure if a real sandbox does not start here."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed; run `apt-get install bubblewrap`"
    with tempfile.TemporaryDirectory(prefix="mlebench-ray-") as root, tempfile.TemporaryFile() as output:
        home, tmp, private, data = folders = [Path(root, name) for name in ("home", "tmp", "private", "data")]
        for folder in folders:
            folder.mkdir()
        spec = SandboxSpec(home, tmp, private, data, output.fileno(), sorted(os.sched_getaffinity(0)), GIB)
        try:
            with bubblewrap.open_sandbox(spec):
                return None
        except NodeFault as fault:
            cause, _, cure = str(fault).rstrip(".").rpartition("; ")
            if "bwrap:" in cause:
                cure = "use bubblewrap 0.7 or later and let it create namespaces (see docs/sandbox.md)"
            return f"bubblewrap does not work here. {cause}; {cure}"
