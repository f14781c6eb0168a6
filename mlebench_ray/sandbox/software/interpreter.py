"""Our own Python and its packages, as the agent's `python` and `python3`."""

import os
import shlex
import site
import sys
from pathlib import Path

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
VARIABLES = {
    "LANG": "C.UTF-8",
    "PYTHONUNBUFFERED": "1",  # or a killed agent's last output is lost
}
# People keep keys and index passwords in these.
_SETTINGS = (
    *("bin/activate", "bin/activate.*", "bin/postactivate", ".env", "pip.conf"),
    *("etc/conda", "conda-meta/state", ".condarc"),
)


def settings() -> list[Path]:
    """What is in `folders` for the user's shell and installers, also in the environments below a conda."""
    roots = [root for folder in folders() for root in (folder, *folder.glob("envs/*"))]
    return [path for root in roots for pattern in _SETTINGS for path in root.glob(pattern)]


def folders() -> list[Path]:
    """All that the interpreter needs, both as it spells them and where they really are."""
    named = [Path(sys.prefix), Path(sys.base_prefix), *_user_packages()]
    return sorted({*named, *(folder.resolve() for folder in named)} - {Path("/")})


def links() -> list[Path]:
    """The symbolic links on the way from `sys.executable` to the real program."""
    found = []
    path = Path(sys.executable)
    while path.is_symlink():
        found.append(path)
        path = Path(os.path.normpath(path.parent / path.readlink()))
    return [*found, path]


def write_commands(folder: Path) -> None:
    """Scripts, because a link from elsewhere would lose the virtual environment."""
    folder.mkdir()
    folder.chmod(0o755)
    for name in ("python", "python3"):
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        (folder / name).chmod(0o755)


def environment(commands: Path) -> dict[str, str]:
    variables = {"PATH": f"{commands}:{Path(sys.executable).parent}:{SYSTEM_PATH}", **VARIABLES}
    if _user_packages():
        variables["PYTHONUSERBASE"] = site.getuserbase()
    if str(library := Path(sys.base_prefix, "lib")) in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
        variables["LD_LIBRARY_PATH"] = str(library)  # some builds find libpython in no other way
    return variables


def _user_packages() -> list[Path]:
    return [Path(folder) for folder in [site.getusersitepackages()] if folder in sys.path]
