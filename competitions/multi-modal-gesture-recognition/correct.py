"""Empties the list of gestures in each test recording, as it is in the validation recordings."""

import gzip
import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
from scipy.io import loadmat, savemat

from mlebench_ray.datasets.recipes.correction import Correction

# A MAT file starts with 116 bytes of free text, in which SciPy notes the time.
MAT_HEADING = b"MATLAB 5.0 MAT-file".ljust(116)


def correct(job: Correction) -> None:
    cleaned = job.scratch / "recording.zip"
    with (
        job.opened("public/test.tar.gz", binary=True) as file,
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as stream,
        tarfile.TarFile(mode="w", fileobj=stream) as archive,
    ):
        for recording in job.listing("public/test.tar.gz!", "*.zip"):
            copy_unlabelled(job, recording, cleaned)
            member = tarfile.TarInfo(recording.name)
            member.size = cleaned.stat().st_size
            with cleaned.open("rb") as content:
                archive.addfile(member, content)


def copy_unlabelled(job: Correction, recording: Path, target: Path) -> None:
    with zipfile.ZipFile(recording) as source, zipfile.ZipFile(target, "w") as copy:
        for member in source.infolist():
            entry = zipfile.ZipInfo(member.filename, member.date_time)
            entry.compress_type, entry.file_size = member.compress_type, member.file_size
            entry.external_attr = member.external_attr
            if not member.filename.endswith(".mat"):
                with source.open(member) as content, copy.open(entry, "w") as packed:
                    shutil.copyfileobj(content, packed)
            elif unlabelled := without_labels(source.read(member)):
                copy.writestr(entry, unlabelled)
            else:
                # In unverified data it is left out, since nobody can tell what it gives away.
                job.expect(not job.verify, f"{member.filename} is no MAT file with `Video.Labels`")


def without_labels(content: bytes) -> bytes | None:
    try:
        video = loadmat(io.BytesIO(content), mat_dtype=True)["Video"]
        video["Labels"][0, 0] = np.empty((0, 0))
    except Exception:  # SciPy has no one error for a file that it cannot read.
        return None
    savemat(written := io.BytesIO(), {"Video": video}, do_compression=True, long_field_names=True)
    return MAT_HEADING + written.getvalue()[len(MAT_HEADING) :]
