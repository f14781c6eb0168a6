"""A labelled container from its name to its removal, however its slot ends."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from mlebench_ray.errors import NodeFault
from mlebench_ray.locations import node_folder
from mlebench_ray.sandbox.backends.container.engine import Engine
from mlebench_ray.sandbox.janitor import if_killed
from mlebench_ray.sandbox.software.building import content_key

OWNER_LABEL = "mlebench-ray.owner"
WORKSPACE_LABEL = "mlebench-ray.workspace"
_REMOVE = ("rm", "--force", "--volumes")


@dataclass(frozen=True)
class Container:
    engine: Engine
    name: str
    workspace: Path  # the container is abandoned once this folder has gone

    def create(self, *arguments: str) -> None:
        labels = [f"--label={_owner()}", f"--label={WORKSPACE_LABEL}={quote(str(self.workspace))}"]
        self.engine.call("create", f"--name={self.name}", *labels, "--pull=never", *arguments)

    def copy_out(self, inside: str, target: Path) -> None:
        self.engine.call("cp", f"{self.name}:{inside}", target.absolute())

    def was_killed_for_memory(self) -> bool:
        return bool(self.engine.inspect("container", self.name)["State"]["OOMKilled"])

    def remove(self) -> None:
        with contextlib.suppress(NodeFault):  # gone already, or left to the next attempt
            self.engine.call(*_REMOVE, self.name)


@contextlib.contextmanager
def reserve_container(engine: Engine, workspace: Path) -> Iterator[Container]:
    """A name for one container, which is removed afterwards. Abandoned ones are removed first."""
    for other in _listed(engine):
        if not other.workspace.exists():
            other.remove()
    container = Container(engine, f"mlebench-ray-{uuid.uuid4().hex[:16]}", workspace.absolute())
    with if_killed('"$@"', engine.program, *_REMOVE, container.name, environment=os.environ):
        try:
            yield container
        finally:
            container.remove()


def _owner() -> str:
    """An engine may be shared with people whose workspaces we cannot see."""
    return f"{OWNER_LABEL}={content_key([os.geteuid(), str(node_folder('').resolve())])}"


def _listed(engine: Engine) -> list[Container]:
    label = "index .Labels" if engine.is_podman else ".Label"
    columns = "{{.Names}} {{" + f'{label} "{WORKSPACE_LABEL}"' + "}}"
    lines = engine.call("ps", "--all", f"--filter=label={_owner()}", f"--format={columns}").splitlines()
    rows = [line.partition(" ") for line in lines]
    return [Container(engine, name, Path(unquote(workspace))) for name, _, workspace in rows]
