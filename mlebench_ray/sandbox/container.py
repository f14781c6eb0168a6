"""The container back end, for Docker and Podman. The launcher runs inside, as on the other back ends."""

import contextlib
import os
import socket
import struct
import subprocess
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from mlebench_ray.errors import NodeFault
from mlebench_ray.locations import runtime_folder
from mlebench_ray.sandbox import isolation, launcher
from mlebench_ray.sandbox.building import content_key
from mlebench_ray.sandbox.claims import claim
from mlebench_ray.sandbox.container_command import CONTROL, SOCKET, create_arguments, ids_inside
from mlebench_ray.sandbox.engine import Engine, find_engine
from mlebench_ray.sandbox.interpreter import SYSTEM_PATH, VARIABLES
from mlebench_ray.sandbox.isolation import HOME
from mlebench_ray.sandbox.launched import REPLY_TIMEOUT_S, LaunchedSandbox, last_words
from mlebench_ray.sandbox.protocol import Image, Sandbox, SandboxSpec, View
from mlebench_ray.sandbox.tree import ProcessTree

LABEL = "mlebench-ray.owner"


@contextlib.contextmanager
def open_sandbox(spec: SandboxSpec) -> Iterator[Sandbox]:
    if spec.image is None:
        raise NodeFault("A container needs an image; name one in the sandbox's spec.")
    engine = find_engine()
    with contextlib.ExitStack() as stack:
        container = stack.enter_context(reserve_container(engine))
        container.copy_home(spec.image, spec)
        uid = stack.enter_context(isolation.agent_user(spec))
        own = isolation.write_own_files(spec.private, *((uid, uid) if uid else ids_inside(engine)))
        own[CONTROL] = spec.private / CONTROL.name
        own[CONTROL].mkdir()
        container.create(*create_arguments(engine, spec, spec.image.name, own))
        view = _view(engine, spec, spec.image)
        older = launcher.list_processes()
        process, control, pid = stack.enter_context(container.started(own[CONTROL]))
        sandbox = _ContainerSandbox(process, control, ProcessTree(pid, older), view, cgroup=None)
        sandbox.container = container
        stack.callback(sandbox.close)
        # For any other user, this limit would count Ray's processes too. The engine's own still holds.
        sandbox.set_up(spec, isolated=True, uid=uid, max_tasks=isolation.max_tasks(spec) if uid else None)
        isolation.verify_access(sandbox, [view.data])
        yield sandbox


@contextlib.contextmanager
def reserve_container(engine: Engine) -> Iterator["Container"]:
    """A name for one container, which is removed afterwards. Those of dead slots are removed first."""
    label = f"{LABEL}={content_key(str(runtime_folder()))}"  # the folder of the claims that we can see
    # Listed before the claims are read: a container is claimed before it exists, so no live one is missed.
    abandoned = set(engine.call("ps", "--all", f"--filter=label={label}", "--format={{.Names}}").split())

    def choose(in_use: list[str]) -> str:
        abandoned.difference_update(in_use)
        return f"mlebench-ray-{uuid.uuid4().hex[:16]}"

    with claim("container", choose) as name:
        for other in abandoned:
            Container(engine, other, label).remove()
        container = Container(engine, name, label)
        try:
            yield container
        finally:
            container.remove()


class Container:
    def __init__(self, engine: Engine, name: str, label: str) -> None:
        self.name = name
        self._engine = engine
        self._label = label

    def create(self, *arguments: str) -> None:
        self._engine.call(
            "create", f"--name={self.name}", f"--label={self._label}", "--pull=never", *arguments
        )

    def remove(self) -> None:
        with contextlib.suppress(NodeFault):  # gone already, or left to the next attempt
            self._engine.call("rm", "--force", "--volumes", self.name)

    def copy_home(self, image: Image, spec: SandboxSpec) -> None:
        """Our mount covers the image's /home, where Dockerfiles put the agent and what it needs."""
        copy = spec.private / "home-of-image"
        copy.mkdir()
        self.create("--network=none", "--entrypoint=python3", image.name)
        self._engine.call("cp", f"{self.name}:{HOME}/.", copy)
        self.remove()
        (spec.home / "data").mkdir()  # or the engine makes it, as root
        for entry in list(copy.iterdir()):
            place = spec.home / entry.name
            if entry.name == "agent" or not os.path.lexists(place):
                _merge(entry, place, replace=image.holds_agent)

    @contextlib.contextmanager
    def started(self, folder: Path) -> Iterator[tuple["subprocess.Popen[bytes]", socket.socket, int]]:
        """The engine's client, the connection from the launcher, and the host's id of the launcher."""
        with _listening(folder) as listener:
            process = subprocess.Popen(
                [self._engine.program, "start", "--attach", self.name],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
            control = _accept(listener, process)
        try:
            with control:
                credentials = control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
                if not (pid := struct.unpack("3i", credentials)[0]):
                    raise NodeFault(
                        "The container's processes are out of our sight; run Ray on the engine's own host."
                    )
                yield process, control, pid
        finally:
            process.kill()
            process.wait()

    def passed_its_memory_limit(self) -> bool:
        return bool(self._engine.inspect("container", self.name)["State"]["OOMKilled"])


class _ContainerSandbox(LaunchedSandbox):
    container: Container

    def killed_at_the_cap(self) -> bool:
        # The engine's limit may act before our watch does, and the engine says so once the container ends.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(REPLY_TIMEOUT_S)
        return self.container.passed_its_memory_limit()


def _view(engine: Engine, spec: SandboxSpec, image: Image) -> View:
    declared = engine.inspect("image", image.name)["Config"].get("Env") or []
    of_image = dict(entry.partition("=")[::2] for entry in declared)
    environment = {"PATH": SYSTEM_PATH, **VARIABLES, **of_image, **isolation.variables(spec)}
    if spec.privileged:  # every device node is in sight
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid or gpu.id for gpu in spec.gpus)
    return View(HOME, HOME / "data", {}, {inside: inside for inside in spec.mounts}, environment, "python3")


@contextlib.contextmanager
def _listening(folder: Path) -> Iterator[socket.socket]:
    with contextlib.ExitStack() as stack:
        descriptor = os.open(folder, os.O_PATH)  # the path itself may be too long for a socket
        stack.callback(os.close, descriptor)
        listener = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        listener.bind(f"/proc/self/fd/{descriptor}/{SOCKET}")
        stack.callback((folder / SOCKET).unlink)  # long before the agent starts
        listener.listen()
        listener.settimeout(0.1)
        yield listener


def _accept(listener: socket.socket, process: "subprocess.Popen[bytes]") -> socket.socket:
    deadline = time.monotonic() + REPLY_TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(TimeoutError):
            return listener.accept()[0]
    process.kill()
    raise NodeFault(
        f"The container did not start ({last_words(process)}); "
        "check the engine, and that the image has bash and Python 3.9 or later."
    )


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _merge(source: Path, target: Path, *, replace: bool) -> None:
    """Follows no link: the image is as little trusted as the agent."""
    if _is_folder(source) and _is_folder(target):
        for entry in list(source.iterdir()):
            _merge(entry, target / entry.name, replace=replace)
    elif not os.path.lexists(target) or (replace and not _is_folder(target)):
        target.unlink(missing_ok=True)
        source.rename(target)
