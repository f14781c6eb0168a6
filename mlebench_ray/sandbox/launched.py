"""Our end of the launcher: the `Sandbox` that the bubblewrap and process back ends share."""

import contextlib
import dataclasses
import json
import os
import select
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mlebench_ray.errors import NodeFault
from mlebench_ray.sandbox import launcher
from mlebench_ray.sandbox.cgroup import Cgroup, delegated_cgroup
from mlebench_ray.sandbox.memory import MemoryWatch
from mlebench_ray.sandbox.protocol import SandboxSpec, View
from mlebench_ray.sandbox.tree import ProcessTree
from mlebench_ray.text import one_line

SCRIPT = Path(launcher.__file__)
REPLY_TIMEOUT_S = 120


@contextlib.contextmanager
def launch(
    spec: SandboxSpec,
    view: View,
    *,
    wrapper: Sequence[str] = (),
    script: Path = SCRIPT,
    uid: int | None = None,
    max_tasks: int | None = None,
) -> Iterator["LaunchedSandbox"]:
    """Start the launcher, in the namespaces that `wrapper` makes if there is one."""
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(delegated_cgroup(spec.memory_bytes))
        control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        stack.enter_context(control)
        with theirs, contextlib.ExitStack() as handed_over:
            # Descriptors rather than paths: nothing to mount, and no limit on a path's length.
            ports = {port: os.open(path, os.O_PATH) for port, path in spec.ports.items()}
            for descriptor in ports.values():
                handed_over.callback(os.close, descriptor)
            older = launcher.list_processes()
            process = subprocess.Popen(
                [*wrapper, sys.executable, "-I", "-S", str(script), str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno(), spec.output_fd, *ports.values()],
                env={name: value for name, value in view.environment.items() if name == "LD_LIBRARY_PATH"},
                cwd="/",
                start_new_session=True,
            )
        sandbox = LaunchedSandbox(process, control, ProcessTree(process.pid, older), view, cgroup)
        stack.callback(sandbox.close)
        setup = {"isolated": bool(wrapper), "ports": ports, "uid": uid, "max_tasks": max_tasks}
        sandbox.set_up(spec, setup)
        yield sandbox


class LaunchedSandbox:
    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        control: socket.socket,
        tree: ProcessTree,
        view: View,
        cgroup: Cgroup | None,
    ) -> None:
        self.view = view
        self.out_of_memory = False
        self._process = process
        self._control = control
        self._tree = tree
        self._cgroup = cgroup
        self._received_fds: list[int] = []
        self._exit_code: int | None = None

    def set_up(self, spec: SandboxSpec, setup: dict[str, Any]) -> None:
        self._send(**setup, output_fd=spec.output_fd, cores=list(spec.cores), home=str(self.view.home))
        ports = {int(asked): given for asked, given in self._reply()["ports"].items()}
        self.view = dataclasses.replace(self.view, ports=ports)
        shm_fd = self._received_fds[0] if self._received_fds else None
        self._memory = MemoryWatch(self._tree, spec.memory_bytes, shm_fd, len(spec.cores))
        if self._cgroup:
            self._cgroup.adopt(self.processes())

    @property
    def peak_memory_bytes(self) -> int:
        return self._memory.peak

    def processes(self) -> list[int]:
        return list(self._tree.parents())

    def check(self, command: Sequence[str]) -> tuple[int, str]:
        self._send(verb="check", command=list(command), environment=dict(self.view.environment))
        reply = self._reply()
        return reply["exit_code"], reply["output"]

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._send(verb="start", command=list(command), environment=dict(environment))

    def wait(self, timeout_s: float) -> int | None:
        deadline = time.monotonic() + timeout_s
        while self._exit_code is None:
            ended = self._has_message(min(self._memory.pause_s, deadline - time.monotonic()))
            if not self.out_of_memory and self._passed_the_cap():
                self.out_of_memory = True
                self.kill()
            if ended:
                self._exit_code = self._reply()["exit_code"]
            elif time.monotonic() >= deadline:
                break
        return self._exit_code

    def terminate(self) -> None:
        self._send(verb="terminate")

    def kill(self) -> None:
        self._send(verb="kill")

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        try:
            self._process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            self._tree.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=REPLY_TIMEOUT_S)
        if self._exit_code is None:
            self._tree.kill()
        for descriptor in self._received_fds:
            os.close(descriptor)

    def _passed_the_cap(self) -> bool:
        return self._memory.is_over() or bool(self._cgroup and self._cgroup.has_killed())

    def _send(self, **order: object) -> None:
        # If the launcher has gone, the next reply says why.
        with contextlib.suppress(ConnectionError):
            self._control.send(json.dumps(order).encode(), socket.MSG_NOSIGNAL)

    def _has_message(self, timeout_s: float) -> bool:
        poller = select.poll()
        poller.register(self._control, select.POLLIN)
        return bool(poller.poll(max(timeout_s, 0) * 1000))

    def _reply(self) -> dict[str, Any]:
        if not self._has_message(REPLY_TIMEOUT_S):
            raise NodeFault(
                f"The sandbox gave no answer in {REPLY_TIMEOUT_S} s; check this machine's health."
            )
        try:
            message, descriptors, _, _ = socket.recv_fds(self._control, launcher.MAX_MESSAGE_BYTES, 1)
        except ConnectionResetError:
            return self._reply()  # it left an order unread, and its last message may still be waiting
        self._received_fds += descriptors
        if not message:
            raise NodeFault(f"The sandbox failed ({self._last_words()}); run `mlebench-ray doctor` there.")
        return json.loads(message)

    def _last_words(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            if errors := self._process.communicate(timeout=5)[1].strip():
                return one_line(errors.splitlines()[-1].decode(errors="replace"))
        return "its first process was killed"
