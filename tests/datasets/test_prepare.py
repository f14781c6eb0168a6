import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mlebench_ray.catalog.selection import all_competitions
from mlebench_ray.datasets.layout.manifest import require_prepared
from mlebench_ray.datasets.node_cache.staging import staged
from mlebench_ray.datasets.preparing.prepare import PrepareOptions, prepare
from mlebench_ray.errors import MlebenchError
from mlebench_ray.store import Store
from tests.datasets.helpers import (
    DECLARATION,
    VECTORS,
    contents,
    declare,
    from_zip,
    with_checksums,
    write_download,
)

FROM_KAGGLE = [competition for competition in all_competitions() if competition.source == "kaggle"]


@pytest.mark.parametrize("competition", FROM_KAGGLE, ids=lambda competition: competition.id)
def test_every_look_alike_is_prepared_and_grades_itself_as_declared(competition, data):
    result = prepare(competition, data, from_zip(VECTORS, skip_verification=True))
    assert not [warning for warning in result.warnings if "submission" in warning]
    assert require_prepared(competition, data) == result.manifest
    assert not result.manifest.verified


def test_a_second_run_skips_and_only_the_result_is_left(shapes, download, data):
    first, second = (prepare(shapes, data, from_zip(download)) for _ in range(2))
    assert (first.outcome, second.outcome) == ("prepared", "skipped")
    assert first.manifest == second.manifest == require_prepared(shapes, data)
    assert [path.name for path in Path(data.url).iterdir()] == ["shapes"]
    assert sorted(path.name for path in Path(data.url, "shapes").iterdir()) == ["manifest.json", "prepared"]
    assert download.exists()


def test_the_digest_follows_the_data(shapes, download, tmp_path):
    def digest(archive, **options):
        return prepare(
            shapes, Store(tmp_path / uuid.uuid4().hex), from_zip(archive, **options)
        ).manifest.digest

    assert digest(download) == digest(download, skip_verification=True)
    assert digest(download) != digest(write_download(tmp_path / "other.zip", seed=1))


def test_unprepared_data_names_the_command(shapes, tmp_path):
    with pytest.raises(MlebenchError) as raised:
        require_prepared(shapes, Store(tmp_path / "my data"))
    assert f"`mlebench-ray prepare -c {shapes.folder} --data-dir '{tmp_path}/my data'`" in str(raised.value)


def test_other_data_is_refused_or_recorded_as_unverified(download, data, tmp_path):
    official, _ = with_checksums(tmp_path, download)
    other = write_download(tmp_path / "other.zip", seed=1)
    with pytest.raises(MlebenchError, match=r"not the official.*--skip-verification"):
        prepare(official, data, from_zip(other))
    assert list(Path(data.url).iterdir()) == []

    result = prepare(official, data, from_zip(other, skip_verification=True))
    assert "unverified" in result.warnings[-1]
    assert not require_prepared(official, data).verified

    # The zip's own MD5 is not the declared one, but every prepared file's is.
    assert prepare(official, data, from_zip(download)).outcome == "prepared"
    assert require_prepared(official, data).verified


def test_a_failure_leaves_the_earlier_preparation(shapes, download, data, tmp_path):
    prepare(shapes, data, from_zip(download))
    before = contents(Path(data.url))
    (broken := tmp_path / "broken.zip").write_bytes(download.read_bytes()[:-40])
    with pytest.raises(MlebenchError, match="not a whole zip"):
        prepare(shapes, data, from_zip(broken, force=True))
    assert contents(Path(data.url)) == before


def test_another_archive_or_recipe_is_prepared_anew(shapes, download, data, tmp_path):
    first = prepare(shapes, data, from_zip(download))
    other = from_zip(write_download(tmp_path / "other.zip", seed=1))
    assert prepare(shapes, data, other).manifest.digest != first.manifest.digest
    changed = declare(tmp_path, preparation=DECLARATION["preparation"] | {"split": {"test_size": 0.5}})
    with pytest.raises(MlebenchError, match="another recipe"):
        require_prepared(changed, data)
    assert prepare(changed, data, other).outcome == "prepared"


def test_a_namesake_does_not_replace_a_built_in_competition(download, data, tmp_path):
    built_in = next(each for each in FROM_KAGGLE if each.id == "spaceship-titanic")
    prepare(built_in, data, from_zip(VECTORS, skip_verification=True))
    with pytest.raises(MlebenchError, match="rename yours"):
        prepare(declare(tmp_path, built_in.id), data, from_zip(download))
    assert require_prepared(built_in, data)


DAMAGE = {
    "answers changed": lambda prepared: (path := prepared / "private/test.csv").write_bytes(
        path.read_bytes()[::-1]
    ),
    "answers lost": lambda prepared: (prepared / "private/test.csv").unlink(),
    "images lost": lambda prepared: shutil.rmtree(prepared / "public/test"),
    "table cut": lambda prepared: (prepared / "public/train.csv").write_text("id"),
    "manifest cut": lambda prepared: (prepared.parent / "manifest.json").write_text("{"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_noticed_and_mended(shapes, download, data, damage):
    first = prepare(shapes, data, from_zip(download))
    DAMAGE[damage](Path(data.url, "shapes", "prepared"))
    with pytest.raises(MlebenchError, match="mlebench-ray prepare"):
        require_prepared(shapes, data)
    assert prepare(shapes, data, from_zip(download)).outcome == "prepared"
    assert require_prepared(shapes, data).digest == first.manifest.digest


def test_added_files_change_the_digest_and_are_never_removed(shapes, download, data):
    first = prepare(shapes, data, from_zip(download))
    data.write("shapes/prepared/public/mine.txt", b"mine")
    assert require_prepared(shapes, data).digest != first.manifest.digest
    assert "more files" in prepare(shapes, data, from_zip(download)).warnings[0]
    prepare(shapes, data, from_zip(download, force=True))
    assert data.read("shapes/prepared.old/public/mine.txt") == b"mine"
    assert require_prepared(shapes, data).digest == first.manifest.digest


def test_the_references_folder_works_as_it_is(download, data, tmp_path):
    official, folder = with_checksums(tmp_path, download)
    before = contents(folder)
    manifest = require_prepared(official, Store(folder))
    with staged(official, Store(folder)) as public:
        assert public == folder / "shapes/prepared/public"
    assert contents(folder) == before
    assert manifest.verified
    assert manifest.has_description
    assert manifest.digest == prepare(official, data, from_zip(download)).manifest.digest

    assert prepare(official, Store(folder)).outcome == "skipped"
    assert before.items() < contents(folder).items()


def test_a_read_only_folder_is_used_and_never_written(download, tmp_path):
    official, folder = with_checksums(tmp_path, download)
    command = [sys.executable, "-m", "mlebench_ray", "prepare", "-c", official.folder, "--data-dir", folder]
    # A mount, since root ignores modes.
    read_only = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", folder, folder]
    done = subprocess.run([*read_only, *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "skipped" in done.stdout


def test_a_wrong_folder_of_the_reference_is_refused_then_set_aside(download, tmp_path):
    official, folder = with_checksums(tmp_path, download)
    (folder / "shapes/prepared/public/train.csv").write_text("mine")
    with pytest.raises(MlebenchError, match=r"public/train\.csv has the MD5"):
        require_prepared(official, Store(folder))
    prepare(official, Store(folder), from_zip(download))
    assert (folder / "shapes/prepared.old/public/train.csv").read_text() == "mine"
    assert require_prepared(official, Store(folder)).verified


def test_a_killed_preparation_never_passes_and_blocks_nothing(shapes, download, data, tmp_path):
    reached = tmp_path / "reached"
    (shapes.folder / "prepare.py").write_text(
        "import pathlib, time\n"
        "def prepare(job):\n"
        "    job.split(job.read())\n"
        f"    if not (reached := pathlib.Path({str(reached)!r})).exists():\n"
        "        reached.touch()\n"
        "        time.sleep(500)\n"
    )
    command = ["prepare", "-c", shapes.folder, "--from", download, "--data-dir", data.url]
    with subprocess.Popen([sys.executable, "-m", "mlebench_ray", *command]) as process:
        while process.poll() is None and not reached.exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    with pytest.raises(MlebenchError, match="interrupted"):
        require_prepared(shapes, data)
    assert prepare(shapes, data, from_zip(download)).outcome == "prepared"
    assert sorted(path.name for path in Path(data.url, "shapes").iterdir()) == ["manifest.json", "prepared"]


def test_of_several_at_once_one_prepares(shapes, download, data):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: prepare(shapes, data, from_zip(download)), range(4)))
    assert sorted(result.outcome for result in results) == ["prepared", "skipped", "skipped", "skipped"]


def test_any_user_can_read_the_public_data_whatever_the_umask(shapes, download, data):
    umask = os.umask(0o077)
    try:
        prepare(shapes, data, from_zip(download))
    finally:
        os.umask(umask)
    public = Path(data.url, "shapes/prepared/public")
    for path in [public, *public.rglob("*")]:
        assert path.stat().st_mode & 0o007 == (0o005 if path.is_dir() else 0o004), path


def test_raw_data_is_kept_on_request_and_linked(shapes, download, data):
    prepare(shapes, data, from_zip(download, keep_raw=True))
    image = next(Path(data.url, "shapes/prepared/public/train").iterdir())
    assert image.samefile(Path(data.url, "shapes/raw/images", image.name))


def test_a_sample_that_does_not_grade_as_declared_fails_the_preparation(download, data, tmp_path):
    tables = DECLARATION["preparation"]["tables"] | {"public/sample_submission.csv": {"columns": ["id"]}}
    preparation = DECLARATION["preparation"] | {"tables": tables}
    faulty = declare(tmp_path, preparation=preparation)
    with pytest.raises(MlebenchError, match=r"sample submission.*should be scored but is invalid"):
        prepare(faulty, data, from_zip(download))
    assert (
        "sample submission" in prepare(faulty, data, from_zip(download, skip_verification=True)).warnings[0]
    )
    declared = declare(tmp_path, preparation=preparation, self_check={"sample": "invalid"})
    assert prepare(declared, data, from_zip(download)).manifest.verified


def test_a_reversed_direction_fails_the_preparation(download, data, tmp_path):
    rising = {"thresholds": {"gold": 0.1, "silver": 0.2, "bronze": 0.3, "median": 0.4}}
    with pytest.raises(MlebenchError, match="perfect submission scores worse"):
        prepare(declare(tmp_path, is_lower_better=True, leaderboard=rising), data, from_zip(download))


def test_any_fsspec_store_serves_as_source_and_as_data_folder(shapes, download, data):
    remote = Store(f"memory://{uuid.uuid4().hex}")
    remote.upload(download, "zips/shapes.zip")
    result = prepare(shapes, remote / "data", PrepareOptions(source=remote.locate("zips")))
    assert result.manifest.digest == prepare(shapes, data, from_zip(download)).manifest.digest
    with staged(shapes, remote / "data") as public:
        assert contents(public) == contents(Path(data.url, "shapes/prepared/public"))
