import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.datasets.layout.manifest import NotPrepared
from mlebench_ray.datasets.node_cache.staging import staged
from mlebench_ray.datasets.preparing.prepare import prepare
from mlebench_ray.datasets.sources.assets import instructions, require_obfuscated
from mlebench_ray.errors import UsageError
from mlebench_ray.store import Store
from tests.datasets.helpers import contents, from_zip, with_checksums


@pytest.fixture(params=["same disk", "another disk", "bucket"])
def store(request, tmp_path):
    if request.param == "another disk":
        folder = tempfile.mkdtemp(dir="/dev/shm")
        request.addfinalizer(lambda: shutil.rmtree(folder))
        return Store(folder)
    return Store(tmp_path / "data" if request.param == "same disk" else f"memory://{uuid.uuid4().hex}")


def test_only_the_description_differs_and_the_path_names_nothing(shapes, download, store):
    (shapes.folder / "description_obfuscated.md").write_text("A task.")
    prepare(shapes, store, from_zip(download))
    require_obfuscated(shapes, store)
    with staged(shapes, store) as plain:
        before = contents(plain)
        with (
            staged(shapes, store, obfuscated=True) as first,
            staged(shapes, store, obfuscated=True) as second,
        ):
            assert contents(first) == contents(second) == before | {"description.md": b"A task."}
            assert (first / "empty").is_dir()
            assert "shapes" not in str(first.resolve())
            assert (first / "train.csv").samefile(second / "train.csv")  # stored once
        assert not first.exists()
        assert contents(plain) == before


def test_the_folder_of_a_killed_attempt_is_cleared(shapes, download, data, tmp_path):
    (shapes.folder / "description_obfuscated.md").write_text("A task.")
    prepare(shapes, data, from_zip(download))
    with staged(shapes, data, obfuscated=True) as public:
        pass
    public.mkdir(parents=True)
    with staged(shapes, data, obfuscated=True):
        assert not public.exists()


def test_without_an_obfuscated_description_there_is_a_refusal(shapes, download, data):
    prepare(shapes, data, from_zip(download))
    with pytest.raises(UsageError, match=r"write .*description_obfuscated\.md"):
        require_obfuscated(shapes, data)
    with pytest.raises(UsageError), staged(shapes, data, obfuscated=True):
        pass


@pytest.mark.parametrize("kept", [None, b"# Shapes, by Kaggle\n"])
def test_a_pinned_description_must_be_there_unchanged(download, tmp_path, kept):
    official, folder = with_checksums(tmp_path, download, {"description_obfuscated.md": b"A task."})
    if kept:
        Store(folder).write("shapes/assets/description_obfuscated.md", kept)
    with (
        pytest.raises(NotPrepared, match=r"description_obfuscated\.md.*mlebench-ray prepare"),
        staged(official, Store(folder), obfuscated=True),
    ):
        pass


def test_the_official_obfuscated_texts_are_used(shared, data):
    competition = load_competition("spaceship-titanic")
    assets = shared / "assets"
    prepare(competition, data, from_zip(shared / "real/kaggle", assets=os.fspath(assets)))
    require_obfuscated(competition, data)
    official = assets / "mlebench/competitions/spaceship-titanic/description_obfuscated.md"
    with staged(competition, data, obfuscated=True) as public:
        assert (public / "description.md").read_bytes() == official.read_bytes()
    text = instructions(competition, data, obfuscated=True)
    assert text == (assets / "environment/instructions_obfuscated.txt").read_text()

    Path(data.locate("spaceship-titanic/assets/instructions_obfuscated.txt")).unlink()
    with pytest.raises(NotPrepared, match="instructions_obfuscated"):
        require_obfuscated(competition, data)
