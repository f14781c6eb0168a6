"""Both editions of a competition, prepared from its vectors or from a download that a test makes."""

import functools
import io
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

from mlebench_ray.catalog.competition import Competition, competition_ids, load_competition
from mlebench_ray.datasets.preparing.prepare import PrepareOptions, prepare
from mlebench_ray.grading.grader import Grader
from mlebench_ray.store import Store
from tests.recipes.helpers import VECTORS, members, zipped


@functools.cache
def competition_of(start):
    (name,) = [name for name in competition_ids() if name.startswith(start)]
    return load_competition(name)


def shows(words, *competitions):
    """Runs a test for each competition, as the proof of the fix of its defect whose text has `words`."""

    def mark(test):
        test.shown = [*getattr(test, "shown", []), *((name, words) for name in competitions)]
        return pytest.mark.parametrize("name", competitions)(test)

    return mark


@dataclass(frozen=True)
class Edition:
    competition: Competition
    data: Path
    name: str

    @property
    def prepared(self):
        return self.data / self.competition.data_key(self.name) / "prepared"

    @property
    def public(self):
        return self.prepared / "public"

    def sample(self):
        return pd.read_csv(self.prepared / self.competition.sample_submission)

    def answers(self):
        return pd.read_csv(self.prepared / self.competition.answers)

    def report(self, submission):
        submission.to_csv(path := self.data / "submission.csv", index=False)
        return Grader(self.competition, Store(self.data), self.name).grade(path)

    def score(self, submission):
        return self.report(submission).score


def editions(start, folder, download=None):
    """The official and the corrected edition in one data folder."""
    competition = competition_of(start)
    source = VECTORS / competition.id / "raw.zip"
    if download:
        (source := folder / "download.zip").write_bytes(zipped(download))
    options = PrepareOptions(source=str(source), skip_verification=True, edition="corrected")
    result = prepare(competition, Store(folder / "data"), options)
    assert download or not [warning for warning in result.warnings if "submission" in warning]
    return [Edition(competition, folder / "data", name) for name in ("official", "corrected")]


def graders(competition, data):
    """For answers that lie in the official place. A corrected edition with new ids is given the same."""
    if competition.corrected.new_answers:
        shutil.copytree(
            data / competition.id / "prepared", data / competition.data_key("corrected") / "prepared"
        )
    return [Grader(competition, Store(data), edition) for edition in ("official", "corrected")]


def download_of(name):
    return members(VECTORS / competition_of(name).id / "raw.zip")


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
