"""What is built on the node before an agent's clock starts: its environments or its image."""

import dataclasses
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mlebench_ray.catalog.agents import Agent
from mlebench_ray.errors import SweepFault, UsageError
from mlebench_ray.sandbox.building import Stopped
from mlebench_ray.sandbox.choice import check_privileges
from mlebench_ray.sandbox.environments import COMMANDS, Environment, Recipe, ensure_environment
from mlebench_ray.sandbox.images import ensure_image
from mlebench_ray.sandbox.protocol import Image, View

PYTHON = Path("/opt/mlebench/python")
TOOLS = Path("/opt/mlebench/tools")
_ALWAYS_MOUNTED = (Path("/"), Path("/usr"))


@dataclass(frozen=True)
class Provisions:
    mounts: Mapping[Path, Path] = field(default_factory=dict)
    image: Image | None = None
    privileged: bool = False

    def view(self, bare: View) -> View:
        """`bare` with the environments first on PATH."""
        programs = [
            str(bare.mounts[inside] / name)
            for inside, name in ((PYTHON, "bin"), (TOOLS, COMMANDS))
            if inside in self.mounts
        ]
        variables = {"PATH": ":".join([*programs, bare.environment["PATH"]])}
        return dataclasses.replace(bare, environment={**bare.environment, **variables})


def provide(agent: Agent, sandbox: str, allow_privileged: bool, stop: threading.Event) -> Provisions | None:
    """None if `stop` was set first."""
    try:
        check_privileges(agent, sandbox, allow_privileged)
        if sandbox == "container":
            return Provisions(image=ensure_image(agent, stop), privileged=agent.privileged)
        return Provisions(mounts=_mounts(_environments(agent, stop)))
    except UsageError as error:
        raise SweepFault(error) from error
    except Stopped:
        return None


def _environments(agent: Agent, stop: threading.Event) -> dict[Path, Environment]:
    recipes = {}
    if agent.python or agent.requirements:
        recipes[PYTHON] = Recipe(agent.requirements, agent.python)
    if tools := agent.tools:
        recipes[TOOLS] = Recipe(tools.requirements, tools.python, tools.npm)
    return {inside: ensure_environment(recipe, agent.folder, stop) for inside, recipe in recipes.items()}


def _mounts(environments: Mapping[Path, Environment]) -> dict[Path, Path]:
    mounts = {inside: environment.folder for inside, environment in environments.items()}
    prefixes = {environment.prefix for environment in environments.values()}
    return mounts | {prefix: prefix for prefix in prefixes if prefix not in _ALWAYS_MOUNTED}
