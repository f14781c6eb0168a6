"""What is built on the node before an agent's clock starts: its environments or its image."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mlebench_ray.catalog.agents import Agent
from mlebench_ray.sandbox.protocol import View


@dataclass(frozen=True)
class Provisions:
    mounts: Mapping[Path, Path] = field(default_factory=dict)
    image: str | None = None
    privileged: bool = False

    def view(self, bare: View) -> View:
        return bare


def provide(agent: Agent, sandbox: str, allow_privileged: bool, stop: threading.Event) -> Provisions | None:
    """None if `stop` was set first."""
    return Provisions()
