"""Which back end runs an agent."""

import functools
import shutil

from mlebench_ray.catalog.agents import Agent
from mlebench_ray.errors import MlebenchError, NodeFault, UsageError
from mlebench_ray.sandbox.backends import bubblewrap, process
from mlebench_ray.sandbox.backends.container import backend
from mlebench_ray.sandbox.backends.container.engine import find_engine
from mlebench_ray.sandbox.protocol import Backend
from mlebench_ray.sandbox.software.images import check_fits_container

BACKENDS: dict[str, Backend] = {
    "bubblewrap": bubblewrap.open_sandbox,
    "container": backend.open_sandbox,
    "process": process.open_sandbox,
}
SANDBOXES = ("auto", *BACKENDS)


def choose_sandbox(requested: str, agent: Agent) -> str:
    """The name of a back end that works on this machine."""
    if requested not in SANDBOXES:
        raise UsageError(f"There is no sandbox called {requested!r}; choose from {', '.join(SANDBOXES)}.")
    if requested == "process":
        return requested
    if requested == "container" or (requested == "auto" and (agent.image or agent.dockerfile)):
        check_fits_container(agent)
        if problem := engine_problem():
            raise MlebenchError(
                f"{problem}, or pass --sandbox bubblewrap to run {agent.name} with no container."
            )
        return "container"
    problem = bubblewrap_problem()
    if problem is None:
        return "bubblewrap"
    if requested == "auto" and not agent.runs_generated_code:
        return "process"  # rather than build an image of several GB for the first demo
    if requested == "auto" and not (agent.tools or agent.python) and engine_problem() is None:
        return "container"
    raise MlebenchError(f"{problem}, or pass --sandbox process to run {agent.name} with no isolation.")


def check_privileges(agent: Agent, sandbox: str, allowed: bool) -> None:
    """`sandbox` may be `auto`. Only a container can be privileged."""
    is_container = sandbox == "container" or (sandbox == "auto" and (agent.image or agent.dockerfile))
    if agent.privileged and is_container and not allowed:
        raise UsageError(
            f"Agent {agent.name} asks for a privileged container, which can reach all of the host, "
            "the answers included; pass --allow-privileged if you trust it."
        )


def engine_problem() -> str | None:
    """The cause and the cure if no container engine answers here."""
    try:
        find_engine()
    except NodeFault as fault:
        return str(fault).rstrip(".")
    return None


@functools.cache
def bubblewrap_problem() -> str | None:
    """The cause and the cure if a real sandbox does not start here."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed; run `apt-get install bubblewrap`"
    try:
        with bubblewrap.trial():
            return None
    except NodeFault as fault:
        cause, _, cure = str(fault).rstrip(".").rpartition("; ")
        if "bwrap:" in cause:
            cure = "use bubblewrap 0.7 or later and let it create namespaces (see docs/sandbox.md)"
        return f"bubblewrap does not work here. {cause}; {cure}"
