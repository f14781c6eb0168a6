"""Clean-up that happens even after SIGKILL, when no `finally` of ours runs."""

import contextlib
import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

# In the background and in a session of its own, since Ray also kills a worker's children and its group.
_WAIT = "exec 3<&0; (read -r _ <&3 || {{ {script}; }}) &"


@contextlib.contextmanager
def if_killed(script: str, *arguments: str | Path, environment: Mapping[str, str]) -> Iterator[None]:
    """A waiting shell runs `script`, with `arguments` as "$@", if this process dies inside the block."""
    reader, writer = os.pipe()
    try:
        subprocess.run(
            ["/bin/sh", "-c", _WAIT.format(script=script), "janitor", *arguments],
            stdin=reader,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment,
            cwd="/",
            start_new_session=True,
            check=False,
        )
        yield
    finally:
        os.write(writer, b"\n")  # cannot fail while we hold the reading end
        os.close(writer)
        os.close(reader)
