"""The bubblewrap back end: its own files, processes and network, and no privileges."""

import contextlib
import os
import platform
import re
import shutil
import site
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from mlebench_ray.errors import NodeFault
from mlebench_ray.locations import PACKAGE
from mlebench_ray.sandbox import access, interpreter
from mlebench_ray.sandbox.claims import claim
from mlebench_ray.sandbox.launched import SCRIPT, launch
from mlebench_ray.sandbox.protocol import Sandbox, SandboxSpec, View
from mlebench_ray.text import one_line

BASE_TASKS = 4096  # processes and threads together
TASKS_PER_CORE = 512
USER = "nonroot"
HOME = Path("/home")
_OURS = Path("/run/mlebench")
_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")
_HARMLESS = (
    "etc/alternatives",
    "etc/fonts",
    "etc/ld.so.*",
    "etc/mime.types",
    "etc/OpenCL",
    "etc/os-release",
    "etc/protocols",
    "etc/python3*",
    "etc/services",
    "etc/ssl/certs",
    "sys/devices/system/cpu",
    "sys/devices/system/node",
)
_FOR_THE_GPU_DRIVER = ("sys/bus", "sys/class", "sys/devices", "sys/module")
_FIND_UNREADABLE = 'for path; do test -r "$path" -a -x "$path" || { echo "$path"; exit 1; }; done'


@contextlib.contextmanager
def open_sandbox(spec: SandboxSpec) -> Iterator[Sandbox]:
    program = shutil.which("bwrap")
    if not program:
        raise NodeFault("bubblewrap is not installed; run `apt-get install bubblewrap`.")
    as_root = os.geteuid() == 0
    access.ensure_readable(spec.data, by_another_user=as_root)
    with contextlib.ExitStack() as stack:
        uid = stack.enter_context(claim("uid", access.free_uid)) if as_root else None
        if uid is not None:
            access.hand_over(spec.home, uid)
            access.hand_over(spec.tmp, uid)
            os.fchown(spec.output_fd, uid, uid)  # or `echo > /dev/stderr` is refused
        files = _write_own_files(spec.private, uid or os.getuid(), uid or os.getgid())
        sandbox = stack.enter_context(
            launch(
                spec,
                _view(spec),
                wrapper=[program, *_namespaces(as_root), *_file_system(spec, files), "--"],
                script=_OURS / SCRIPT.name,
                uid=uid,
                max_tasks=_max_tasks(len(spec.cores), as_root),
            )
        )
        _verify_access(sandbox)
        yield sandbox


def _view(spec: SandboxSpec) -> View:
    environment = interpreter.environment(_OURS / "bin") | {
        "HOME": str(HOME),
        "USER": USER,
        "TMPDIR": "/tmp",
        # CUDA counts only the device nodes that it can open.
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(len(spec.gpus)))),
    }
    return View(HOME, HOME / "data", {}, {inside: inside for inside in spec.mounts}, environment)


def _namespaces(as_root: bool) -> list[str]:
    arguments = ["--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    arguments += ["--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "sandbox"]
    if not as_root:
        return [*arguments, "--unshare-user"]
    # Any uid in root's user namespace is still root to the kernel, so the launcher changes uid for real.
    arguments += ["--cap-drop", "ALL"]
    for capability in ("CAP_SETUID", "CAP_SETGID", "CAP_SETPCAP", "CAP_KILL"):
        arguments += ["--cap-add", capability]
    return arguments


def _file_system(spec: SandboxSpec, own_files: Mapping[Path, Path]) -> list[str]:
    nodes = sorted({node for gpu in spec.gpus for node in gpu.nodes})
    arguments = ["--proc", "/proc", "--dev", "/dev"]
    arguments += ["--perms", "1777", "--size", str(spec.memory_bytes), "--tmpfs", "/dev/shm"]
    for node in nodes:
        arguments += ["--dev-bind", str(node), f"/dev/{node.name}"]
    for inside, source in ((HOME, spec.home), (Path("/tmp"), spec.tmp), (Path("/var/tmp"), spec.tmp)):
        arguments += [*_parents(inside), "--bind", str(source), str(inside)]

    mounts = {path: path for path in _host_paths(with_gpu=bool(nodes))}
    mounts |= {HOME / "data": spec.data, **own_files, **spec.mounts}
    for inside in sorted(mounts):
        arguments += [*_parents(inside), "--ro-bind", str(mounts[inside]), str(inside)]
    for link in interpreter.links():
        if not any(link.is_relative_to(inside) for inside in mounts):
            arguments += [*_parents(link), "--symlink", str(link.resolve()), str(link)]
    # Our package holds the recipes of the splits.
    arguments += _masks(mounts, {path.resolve() for path in (*spec.hidden, PACKAGE)} - {spec.data.resolve()})
    # That leaves /dev/shm as the only writable tmpfs, and the memory cap counts it.
    return [*arguments, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]


def _host_paths(with_gpu: bool) -> list[Path]:
    patterns = (*_SYSTEM, *_HARMLESS, *(_FOR_THE_GPU_DRIVER if with_gpu else ()))
    paths = {path for pattern in patterns for path in Path("/").glob(pattern) if path.exists()}
    paths.update(interpreter.folders())
    # A link below a mounted folder needs no mount of its own: its target is among the paths.
    return [path for path in paths if paths.isdisjoint(path.parents)]


def _parents(inside: Path) -> list[str]:
    """Left to itself, bubblewrap may make these private to the user who started it."""
    return [word for parent in reversed(inside.parents[:-1]) for word in ("--dir", str(parent))]


def _masks(mounts: Mapping[Path, Path], hidden: set[Path]) -> list[str]:
    places = {
        inside / path.relative_to(source): path
        for inside, source in ((inside, source.resolve()) for inside, source in mounts.items())
        for path in hidden
        if path.is_relative_to(source) and path.exists()
    }
    arguments = []
    for place, path in places.items():
        if places.keys().isdisjoint(place.parents):
            empty_folder = ["--tmpfs", str(place), "--remount-ro", str(place)]
            arguments += empty_folder if path.is_dir() else ["--ro-bind", os.devnull, str(place)]
    return arguments


def _write_own_files(private: Path, uid: int, gid: int) -> dict[Path, Path]:
    texts = {
        Path("/etc/passwd"): f"root:x:0:0::/root:/bin/bash\n{USER}:x:{uid}:{gid}::{HOME}:/bin/bash\n",
        Path("/etc/group"): f"root:x:0:\n{USER}:x:{gid}:\n",
        Path("/etc/hosts"): "127.0.0.1 localhost sandbox\n",
        _OURS / SCRIPT.name: SCRIPT.read_text(),
    }
    for inside, text in texts.items():
        (private / inside.name).write_text(text)
        (private / inside.name).chmod(0o644)
    interpreter.write_commands(private / "bin")
    return {inside: private / inside.name for inside in (*texts, _OURS / "bin")}


def _max_tasks(cores: int, as_root: bool) -> int | None:
    # Before Linux 5.14 the limit would count all of this user's processes, Ray's among them.
    kernel = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    return BASE_TASKS + TASKS_PER_CORE * cores if as_root or kernel >= (5, 14) else None


def _verify_access(sandbox: Sandbox) -> None:
    packages = [folder for folder in site.getsitepackages() if Path(folder).is_dir()]
    paths = [str(sandbox.view.data), sys.executable, str(Path(os.__file__).parent), *packages]
    code, output = sandbox.check(["bash", "-c", _FIND_UNREADABLE, "bash", *paths])
    if code:
        raise NodeFault(f"The agent's user cannot read {one_line(output)}; run `chmod -R a+rX` on it.")
