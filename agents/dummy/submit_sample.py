"""Submits the competition's sample submission, whatever it is called and however it is packed."""

import os
import re
import shutil
import tempfile
from pathlib import Path

# The likeliest name first.
SAMPLE_NAMES = ("^sample.?submission[.]", "sample.?submission", "submission|prediction")


def find_sample(data: Path) -> Path | None:
    files = [*sorted(data.glob("*.csv")), *sorted(data.glob("*.zip")), *sorted(data.glob("*.7z"))]
    for pattern in SAMPLE_NAMES:
        for path in files:
            if re.search(pattern, path.name, re.IGNORECASE):
                return path
    return None


def unpack(archive: Path, folder: Path) -> None:
    if archive.suffix == ".7z":
        import py7zr

        py7zr.unpack_7zarchive(archive, folder)
    else:
        shutil.unpack_archive(archive, folder)


def submit_sample(data: Path, submission: Path) -> Path | None:
    """Replaces `submission` in one step. Returns the sample, or None if the data has none."""
    sample = find_sample(data)
    if sample is None:
        return None
    with tempfile.TemporaryDirectory(dir=submission.parent) as name:
        scratch = Path(name)
        if sample.suffix == ".csv":
            shutil.copyfile(sample, scratch / sample.name)
        else:
            unpack(sample, scratch)
        max(scratch.rglob("*.csv"), key=lambda path: path.stat().st_size).replace(submission)
    return sample


if __name__ == "__main__":
    found = submit_sample(Path(os.environ["DATA_DIR"]), Path(os.environ["SUBMISSION_DIR"], "submission.csv"))
    print(f"Submitted {found.name}." if found else "The data has no sample submission; nothing is submitted.")
