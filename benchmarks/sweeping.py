"""What the benchmarks of whole sweeps share."""

import compileall
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import mlebench_ray
from tests.s3 import running_s3

COMMAND = (sys.executable, "-m", "mlebench_ray")


def timed(*command: object, **options: object) -> float:
    """Seconds that the command takes. It must succeed."""
    began = time.perf_counter()
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr[-3000:]}")
    return time.perf_counter() - began


def compile_package() -> None:
    """As pip does. Where Python may not write bytecode, a checkout is compiled at every start."""
    compileall.compile_dir(Path(mlebench_ray.__file__).parent, quiet=1)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A folder that also takes the caches and Ray's files, so that no other cluster is found."""
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp", ignore_cleanup_errors=True) as name:
        Path(name).chmod(0o755)
        os.environ.pop("RAY_ADDRESS", None)
        os.environ.update(XDG_CACHE_HOME=f"{name}/cache", RAY_TMPDIR=name)
        yield Path(name)


@contextlib.contextmanager
def bucket(folder: Path) -> Iterator[str]:
    """An empty folder on a local SeaweedFS server, which this process and its children can reach."""
    (folder / "s3").mkdir()
    with running_s3(folder / "s3") as server:
        os.environ.update(server.environment, AWS_ENDPOINT_URL=server.direct_endpoint)
        yield server.new_url()
