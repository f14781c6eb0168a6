"""An archive that stands for far more than its size is refused under caps on memory, disk and time."""

import gzip
import subprocess
import sys
import tarfile
import zipfile

import pytest

from mlebench_ray.units import GIB, MIB

CAPPED = """
import pathlib, resource, sys
from mlebench_ray.datasets.sources.archives import extract

for limit, most in ((resource.RLIMIT_DATA, 2**27), (resource.RLIMIT_FSIZE, 2**20), (resource.RLIMIT_CPU, 5)):
    resource.setrlimit(limit, (most, most))
extract(*map(pathlib.Path, sys.argv[1:]))
"""


def write_zip(path, declared_size):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(8 * MIB))
        archive.infolist()[0].file_size = declared_size


def write_tar(path, kind):
    member = tarfile.TarInfo("zeros")
    member.type, member.size = kind, 2 * GIB
    path.write_bytes(gzip.compress(member.tobuf()) + gzip.compress(bytes(MIB)) * 2049)


@pytest.mark.parametrize(
    ("write", "how", "words"),
    [
        (write_zip, 2 * GIB, "expands beyond the limit of 1GiB"),
        (write_zip, 100, "not an intact"),
        (write_tar, tarfile.REGTYPE, "expands beyond the limit of 1GiB"),
        (write_tar, tarfile.XHDTYPE, "a header is longer than 1MiB"),
        (write_tar, tarfile.GNUTYPE_LONGNAME, "a header is longer than 1MiB"),
    ],
)
def test_expansion_is_refused_at_once(write, how, words, tmp_path):
    write(tmp_path / "archive", how)
    command = [sys.executable, "-c", CAPPED, tmp_path / "archive", tmp_path / "out"]
    assert words in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]
    assert not list((tmp_path / "out").iterdir())
