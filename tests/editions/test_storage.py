"""Two editions in one data folder, on a disk and in a bucket."""

import json
import re
import shutil
import threading
from pathlib import Path

import pytest

from mlebench_ray.catalog.selection import all_competitions
from mlebench_ray.datasets.layout.manifest import NotPrepared, require_prepared
from mlebench_ray.datasets.layout.packs import PACK_BELOW_BYTES
from mlebench_ray.datasets.node_cache.staging import StagingStopped, staged
from mlebench_ray.datasets.preparing.prepare import PrepareOptions, prepare
from mlebench_ray.errors import MlebenchError, UsageError
from mlebench_ray.grading.grader import Grader
from mlebench_ray.store import Store
from tests.datasets.helpers import contents, declare, from_zip, with_checksums, write_download
from tests.editions.helpers import editions
from tests.recipes.helpers import checksums, expected, members

CORRECTED = PrepareOptions(edition="corrected")
RENUMBERED = {
    "new_answers": True,
    "preparation": {
        "by_content": {"column": "id", "id": "t{number}", "files": ["public/test/{id}.bin"]},
        "without": ["public/train/1*.bin"],
    },
}
# It is the slowest by far, and numbered by the same declaration as others.
CHANGED = [it.id for it in all_competitions() if it.has_own_data("corrected") and "alaska2" not in it.id]


@pytest.fixture
def shapes(tmp_path):
    return declare(tmp_path, corrected=RENUMBERED)


@pytest.fixture
def download(tmp_path):
    return write_download(tmp_path / "shapes.zip", rows=40)


@pytest.fixture
def data(tmp_path):
    return Store(tmp_path / "data")


def public_files(competition, data, edition):
    with staged(competition, data, edition) as public:
        return contents(public), sorted(path.relative_to(public) for path in public.rglob("*"))


def labels_by_content(edition):
    """Each test file's labels, found by the one file whose name holds the row's id."""
    files = {}
    for name, content in contents(edition.public).items():
        if "test" in name.lower() and not name.endswith((".json", ".csv")):
            is_archive = name.endswith((".zip", ".gz"))
            files |= members(edition.public / name) if is_archive else {name: content}
    by_id = {Path(name).stem.removeprefix("test-").lstrip("0"): content for name, content in files.items()}
    if (listing := edition.public / "test2019.json").exists():
        images = json.loads(listing.read_text())["images"]
        by_id = {str(image["id"]).lstrip("0"): files[Path(image["file_name"]).name] for image in images}
    rows = edition.answers().astype(str).to_numpy().tolist()
    return sorted((by_id[Path(row[0]).stem.lstrip("0")], row[1:]) for row in rows)


@pytest.mark.parametrize("name", CHANGED)
def test_official_bytes_stay_and_what_is_equal_is_stored_once(name, tmp_path):
    official, corrected = editions(name, tmp_path)
    found = checksums(official.prepared)
    del found["public/description.md"]
    assert found == expected(name)["md5"]
    before = contents(official.prepared)
    for file, content in contents(corrected.prepared).items():
        if before.get(file) == content and "sample" not in file.lower():
            assert (corrected.prepared / file).samefile(official.prepared / file), file
    has_new_ids = corrected.competition.corrected.new_answers and not name.startswith(("ml2021", "vinbig"))
    if has_new_ids and not name.startswith(("movie", "statoil")):
        assert labels_by_content(corrected) == labels_by_content(official)
    if has_new_ids:
        assert re.search("ids|rows", corrected.report(official.sample()).reason)
        assert re.search("ids|rows", official.report(corrected.sample()).reason)


def test_the_corrected_data_owes_nothing_to_the_official_order(shapes, download, data):
    prepare(shapes, data, from_zip(download, edition="corrected"))
    official, corrected = (
        Path(data.url, key, "prepared/public/test") for key in ("shapes", "shapes/corrected")
    )
    assert not {path.stat().st_ino for path in corrected.iterdir()} & {
        path.stat().st_ino for path in official.iterdir()
    }
    times = [(corrected / f"t{number}.bin").stat().st_mtime_ns for number in range(10)]
    assert times == sorted(times)


def test_every_user_gets_the_same_data_without_a_second_download(download, data, tmp_path):
    official, reference = with_checksums(tmp_path, download)
    shapes = declare(tmp_path, corrected=RENUMBERED, checksums=official.checksums.model_dump())
    fresh = prepare(shapes, data, from_zip(download, edition="corrected"))
    adopted = prepare(shapes, Store(reference), CORRECTED)
    assert (fresh.outcome, adopted.outcome) == ("prepared", "prepared")
    assert fresh.manifest.digest == adopted.manifest.digest != require_prepared(shapes, data).digest
    assert prepare(shapes, data, CORRECTED).outcome == prepare(shapes, data).outcome == "skipped"
    assert sorted(path.name for path in Path(data.url, "shapes").iterdir()) == [
        "corrected",
        "manifest.json",
        "prepared",
    ]


def test_a_grader_fix_alone_needs_no_data_of_its_own(download, data, tmp_path):
    shapes = declare(tmp_path, corrected={"grading": {"Range": [0, 2]}})
    manifest = prepare(shapes, data, from_zip(download)).manifest
    assert require_prepared(shapes, data, "corrected") == manifest
    assert prepare(shapes, data, CORRECTED).outcome == "skipped"
    assert public_files(shapes, data, "corrected") == public_files(shapes, data, "official")


def test_official_data_never_stands_in(shapes, download, data):
    prepare(shapes, data, from_zip(download))
    for use in (require_prepared, public_files, Grader):
        with pytest.raises(MlebenchError, match=r"prepare -c .* --edition corrected`"):
            use(shapes, data, "corrected")


@pytest.mark.parametrize(
    ("harm", "problem"),
    [
        (lambda folder: (folder / "corrected/prepared/public/test/t0.bin").unlink(), "lost"),
        (lambda folder: (folder / "corrected/prepared/public/labels.csv").touch(), "added"),
        (lambda folder: (folder / "corrected/prepared/private/test.csv").write_text("id"), "has changed"),
        (lambda folder: (folder / "corrected/manifest.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "corrected/manifest.json").unlink(), "not prepared"),
        (lambda folder: (folder / "prepared/public/notes.txt").touch(), "official data has changed"),
        (
            lambda folder: (folder.parents[1] / "shapes/correct.py").write_text("def correct(job): ..."),
            "recipe",
        ),
    ],
)
def test_harmed_or_outdated_data_is_refused_and_made_anew(harm, problem, shapes, download, data):
    prepare(shapes, data, from_zip(download, edition="corrected"))
    harm(Path(data.url, "shapes"))
    with pytest.raises(NotPrepared, match=rf"{problem}.* --edition corrected`"):
        require_prepared(shapes, data, "corrected")
    result = prepare(shapes, data, CORRECTED)
    assert result.outcome == "prepared"
    assert require_prepared(shapes, data, "corrected") == result.manifest


def test_new_official_data_takes_the_corrected_data_with_it(shapes, download, data):
    prepare(shapes, data, from_zip(download, edition="corrected"))
    result = prepare(shapes, data, from_zip(write_download(download, seed=1)))
    assert any("corrected edition" in warning for warning in result.warnings)
    assert not data.exists("shapes/corrected")


def test_a_later_description_reaches_both_editions(shapes, download, data):
    prepare(shapes, data, from_zip(download, edition="corrected"))
    (shapes.folder / "description.md").write_text("Later.")
    prepare(shapes, data)
    assert public_files(shapes, data, "corrected")[0]["description.md"] == b"Later."


def test_a_read_only_folder_serves_what_it_has(shapes, download, data, monkeypatch):
    prepare(shapes, data, from_zip(download, edition="corrected"))
    monkeypatch.setattr("os.access", lambda *arguments: False)  # no mode stops root
    assert prepare(shapes, data, CORRECTED).outcome == "skipped"
    shutil.rmtree(data.locate("shapes/corrected"))
    with pytest.raises(MlebenchError, match="read-only and lacks the corrected edition"):
        prepare(shapes, data, CORRECTED)


def test_without_hard_links_files_are_copied(shapes, download, data, monkeypatch):
    linked = prepare(shapes, data, from_zip(download, edition="corrected")).manifest
    shutil.rmtree(data.locate("shapes/corrected"))

    def refuse(*paths):
        raise PermissionError

    monkeypatch.setattr("os.link", refuse)
    assert prepare(shapes, data, CORRECTED).manifest == linked == require_prepared(shapes, data, "corrected")


@pytest.mark.parametrize(
    ("corrected", "error", "message"),
    [
        ({"preparation": {"withuot": []}}, UsageError, "did you mean 'without'"),
        ({"preparation": {"read": "a.csv"}}, UsageError, "`read` has no meaning here"),
        ({"preparation": {"by_content": {"column": "id", "id": "x", "files": []}}}, UsageError, "{number}"),
        ({"originals": ["labels.csv"], "new_answers": True}, MlebenchError, "shapes.zip lacks labels.csv"),
        ({"grading": {"metric": "acuracy"}}, UsageError, "did you mean 'accuracy'"),
        ({"preparation": {"without": ["public/labels.csv"]}}, MlebenchError, "no official file matches"),
        ({"preparation": RENUMBERED["preparation"]}, MlebenchError, "new_answers: true"),
        ({"new_answers": True}, MlebenchError, "new_answers: false"),
        ({"preparation": {"without": ["public/*.csv"]}}, MlebenchError, "sample_submission.csv, is missing"),
    ],
)
def test_a_faulty_correction_is_named_and_leaves_nothing(corrected, error, message, download, data, tmp_path):
    with pytest.raises(error) as raised:
        prepare(declare(tmp_path, corrected=corrected), data, from_zip(download, edition="corrected"))
    assert message in str(raised.value)
    assert data.exists("shapes/manifest.json") == (error is not UsageError)
    assert not data.exists("shapes/corrected") and not data.exists("shapes/.work")


@pytest.mark.cluster
@pytest.mark.parametrize(("rows", "image_bytes"), [(400, 5000), (12, PACK_BELOW_BYTES)])
def test_a_bucket_holds_only_what_differs(rows, image_bytes, bucket, shapes, data, tmp_path):
    download, remote = write_download(tmp_path / "shapes.zip", rows, image_bytes=image_bytes), Store(bucket)
    prepare(shapes, remote, from_zip(download))
    before = remote.list()
    manifest = prepare(shapes, remote, CORRECTED).manifest
    after = remote.list()
    assert before.items() <= after.items()
    added = sum(after[key].size for key in after.keys() - before.keys())
    assert rows / 4 * image_bytes < added < rows / 3.5 * image_bytes

    class StopsLate(threading.Event):
        checks = iter(range(1000))

        def is_set(self):
            return next(self.checks) >= 2

    with pytest.raises(StagingStopped), staged(shapes, remote, "corrected", StopsLate()):
        pass
    local = prepare(shapes, data, from_zip(download, edition="corrected")).manifest
    assert local.digest == manifest.digest == require_prepared(shapes, remote, "corrected").digest
    for edition in ("corrected", "official"):
        assert public_files(shapes, remote, edition) == public_files(shapes, data, edition)
    answers = data.locate("shapes/corrected/prepared/private/test.csv")
    assert [Grader(shapes, remote, it).grade(answers).score for it in ("official", "corrected")] == [None, 1]

    assert prepare(shapes, remote, CORRECTED).outcome == "skipped"
    remote.delete(max(after.keys() - before.keys(), key=lambda key: after[key].size))
    assert prepare(shapes, remote, CORRECTED).outcome == "prepared"


@pytest.mark.cluster
@pytest.mark.parametrize("name", ["cassava", "smartphone", "random-acts", "herbarium-2022", "osic", "champs"])
def test_a_node_stages_from_a_bucket_what_a_disk_holds(name, bucket, tmp_path):
    _, corrected = editions(name, tmp_path)
    competition, source = corrected.competition, str(Path(__file__).parents[1] / "vectors")
    options = PrepareOptions(source=source, skip_verification=True, edition="corrected")
    assert len(prepare(competition, Store(bucket), options).warnings) == 2  # no assets, and unverified
    on_disk = public_files(competition, Store(corrected.data), "corrected")
    assert public_files(competition, Store(bucket), "corrected") == on_disk
