"""A Podman with a store of its own, and images made of this machine's programs. Nothing is pulled."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

from mlebench_ray.sandbox.backends.container.engine import VARIABLE

NAMED_ENGINE = os.environ.get(VARIABLE)  # read before the tests' own environment replaces it
PROGRAMS = "bash cat cp env grep head ls mkdir nice rm setsid sh sleep stat touch true whoami".split()  # noqa: SIM905
_NOT_NEEDED = {"site-packages", "dist-packages", "test", "idlelib", "ensurepip", "tkinter"}
_BLOCKED = '[[registry]]\nlocation = "{}"\nblocked = true\n'


def private_podman(folder):
    """A program that stands for `podman`."""
    (folder / "containers.conf").write_text('[engine]\nlock_type = "file"\nevents_logger = "none"\n')
    (folder / "registries.conf").write_text("".join(map(_BLOCKED.format, ("localhost", "docker.io"))))
    variables = [
        f"CONTAINERS_CONF={folder}/containers.conf",
        f"CONTAINERS_REGISTRIES_CONF={folder}/registries.conf",
    ]
    places = [f"--{name}={folder}/{name}" for name in ("root", "runroot", "tmpdir", "network-config-dir")]
    command = ["env", *variables, shutil.which("podman"), *places, "--storage-driver=vfs"]
    (folder / "podman").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    (folder / "podman").chmod(0o755)
    return folder / "podman"


def write_root(archive, programs, *, with_python=False):
    """A root file system as a tarball."""
    files = {f"/usr/bin/{name}": Path(shutil.which(name, path=os.defpath)) for name in programs}
    links = {"/bin": "usr/bin"}
    if with_python:
        program = Path(sys.executable).resolve()
        files |= {str(path): path for path in (program, *_standard_library())}
        links |= {f"/usr/bin/{name}": str(program) for name in ("python", "python3")}
    binaries = [path for name, path in files.items() if "/bin/" in name or name.endswith(".so")]
    needed = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    files |= {os.path.normpath(name): Path(name) for name in re.findall(r"(/\S+) \(0x", needed)}
    folders = {str(parent) for name in files for parent in Path(name).parents[:-1]} | {"/home", "/etc"}
    with tarfile.open(archive, "w", dereference=True) as tar:
        for name in sorted(folders):
            tar.addfile(_entry(name, type=tarfile.DIRTYPE))
        for name, path in files.items():
            with path.open("rb") as file:
                tar.addfile(_entry(name, size=path.stat().st_size), file)
        for name in links.keys() - files.keys():
            tar.addfile(_entry(name, type=tarfile.SYMTYPE, linkname=links[name]))
    return archive


def _standard_library():
    for parent, folders, names in os.walk(Path(sysconfig.get_path("stdlib")).resolve()):
        folders[:] = [name for name in folders if name not in _NOT_NEEDED and not name.startswith("config-")]
        yield from (path for name in names if ".opt-" not in name and (path := Path(parent, name)).is_file())


def _entry(name, **facts):
    entry = tarfile.TarInfo(name.lstrip("/"))
    for key, value in {"mode": 0o755, **facts}.items():
        setattr(entry, key, value)
    return entry
