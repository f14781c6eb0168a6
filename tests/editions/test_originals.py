"""Corrections that need files of the download, and where those files come from."""

import io
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from mlebench_ray.datasets.layout.manifest import require_prepared
from mlebench_ray.datasets.node_cache.staging import staged
from mlebench_ray.datasets.preparing.prepare import PrepareOptions, prepare
from mlebench_ray.errors import MlebenchError, UsageError
from mlebench_ray.store import Store
from tests.datasets.helpers import contents, declare, from_zip, with_checksums, write_download
from tests.datasets.stand_in import StandIn
from tests.editions.helpers import download_of, editions, shows
from tests.recipes.helpers import members, zipped

CORRECTED = PrepareOptions(edition="corrected")
WITH_NOTES = {"originals": ["notes"], "preparation": {"files": {"raw/notes/open.txt": "public/"}}}
NOTES = {"notes/open.txt": b"open", "notes/secret.txt": b"secret"}
# Two radiologists mark one nodule, and the second of them finds another.
MARKS = ["R1,10,10,50,50", "R2,30,30,80,80", "R2,200,200,240,240"]


def chest_x_rays(marks):
    rows = [f"i{n},Nodule/Mass,8,{mark}" for n in range(20) for mark in marks]
    rows += [f"i{n},No finding,14,R{reader},,,," for n in range(20, 40) for reader in range(3)]
    table = "\n".join(["image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max", *rows])
    return {"train.csv": table} | {f"train/i{n}.dicom": "" for n in range(40)}


@shows("keep one box", "vinbigdata")
def test_a_second_lesion(name, tmp_path):
    def score(edition, nodules):
        sample = edition.sample()
        sample.loc[sample["image_id"].str[1:].astype(int) < 20, "PredictionString"] = nodules
        return edition.score(sample)

    official, corrected = editions(name, tmp_path, chest_x_rays(MARKS))
    first, both = "8 0.9 10 10 50 50", "8 0.9 10 10 50 50 8 1 200 200 240 240"
    assert score(official, both) < score(official, first)
    assert [score(corrected, first), score(corrected, both)] == [0.75, 1]
    assert contents(corrected.public) == contents(official.public)


def test_the_table_of_another_download_is_refused_and_not_kept(tmp_path):
    official, _ = editions("vinbigdata", tmp_path, chest_x_rays(MARKS))
    folder = official.prepared.parent
    (folder / "originals.zip").unlink()
    shutil.rmtree(folder / "corrected")
    (other := tmp_path / "other.zip").write_bytes(zipped(chest_x_rays(MARKS[::-1])))
    # As in a folder of the reference, nothing records which download the data came from.
    manifest = require_prepared(official.competition, Store(official.data))
    (folder / "manifest.json").write_text(manifest.model_copy(update={"download": None}).model_dump_json())
    options = from_zip(other, edition="corrected", skip_verification=True)
    with pytest.raises(MlebenchError, match="does not give the official answers"):
        prepare(official.competition, Store(official.data), options)
    assert not (folder / "originals.zip").exists() and not (folder / "corrected").exists()


@shows("archives empty", "invasive")
def test_images_of_both_parts(name, tmp_path):
    official, corrected = editions(name, tmp_path)
    (tmp_path / "all.7z").write_bytes(download_of(name)["train.7z"])
    images = members(tmp_path / "all.7z")
    parts = {"train": pd.read_csv(official.public / "train_labels.csv.zip"), "test": official.sample()}
    for side, rows in parts.items():
        assert not members(official.public / f"{side}.7z")
        wanted = {f"{side}/{number}.jpg": images[f"train/{number}.jpg"] for number in rows["name"]}
        assert members(corrected.public / f"{side}.7z") == wanted


@shows("structure files", "champs")
def test_structures_of_test_molecules(name, tmp_path):
    def molecules(edition, table):
        return set(pd.read_csv(edition.public / f"{table}.csv")["molecule_name"])

    official, corrected = editions(name, tmp_path)
    train, test = molecules(official, "train"), molecules(official, "test")
    for edition, wanted in ((official, train), (corrected, train | test)):
        assert molecules(edition, "structures") == wanted
        assert {path.stem for path in edition.public.glob("structures/*")} == wanted
        assert molecules(edition, "scalar_coupling_contributions") == train  # its terms add up to the label


@shows("depths", "tgs")
def test_depths_of_test_images(name, tmp_path):
    def depths(table):
        return dict(pd.read_csv(table).to_numpy().tolist())

    official, corrected = editions(name, tmp_path)
    known, tested = depths(io.BytesIO(download_of(name)["depths.csv"])), official.sample()["id"]
    before, after = (depths(each.public / "depths.csv") for each in (official, corrected))
    assert not before.keys() & set(tested)
    assert after == before | {image: known[image] for image in tested}


@pytest.fixture
def download(tmp_path):
    with zipfile.ZipFile(write_download(tmp_path / "shapes.zip"), "a") as archive:
        for name, content in (NOTES | {"notes.txt": b"another"}).items():
            archive.writestr(name, content)
    return tmp_path / "shapes.zip"


@pytest.fixture(params=["disk", pytest.param("bucket", marks=pytest.mark.cluster)])
def data(request, tmp_path):
    return Store(request.getfixturevalue("bucket") if request.param == "bucket" else tmp_path / "data")


@pytest.fixture
def adopted(download, data, tmp_path, monkeypatch):
    """A competition whose data the reference prepared, for a user without Kaggle credentials."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_CONFIG_HOME", "KAGGLE_CONFIG_DIR", "KAGGLE_API_TOKEN", "KAGGLE_KEY"):
        monkeypatch.delenv(name, raising=False)
    official, reference = with_checksums(tmp_path, download)
    for name, content in contents(reference).items():
        data.write(name, content)
    return declare(tmp_path, corrected=WITH_NOTES, checksums=official.checksums.model_dump())


def added_to_public(competition, data):
    with staged(competition, data) as official, staged(competition, data, "corrected") as corrected:
        assert not set(NOTES.values()) & set(contents(official).values())
        return dict(contents(corrected).items() - contents(official).items())


def kept(data):
    with data.local_copy("shapes/originals.zip") as path:
        return members(path)


def test_they_are_kept_beside_the_official_data_and_shown_to_no_agent(download, data, tmp_path):
    plain = prepare(declare(tmp_path), Store(tmp_path / "plain"), from_zip(download)).manifest
    shapes = declare(tmp_path, corrected=WITH_NOTES)
    assert prepare(shapes, data, from_zip(download)).manifest.digest == plain.digest
    assert kept(data) == NOTES
    download.unlink()
    prepare(shapes, data, CORRECTED)
    assert added_to_public(shapes, data) == {"open.txt": b"open"}


def test_those_of_an_earlier_download_go_with_it(download, data, tmp_path):
    shapes = declare(tmp_path, corrected=WITH_NOTES)
    prepare(shapes, data, from_zip(download))
    prepare(shapes, data, from_zip(write_download(download, seed=1)))
    assert not data.exists("shapes/originals.zip")


def test_for_the_references_data_a_zip_of_just_them_will_do(adopted, data, tmp_path):
    before = data.list("shapes/prepared")
    with pytest.raises(MlebenchError, match=r"needs notes of the download\. .*with --from"):
        prepare(adopted, data, CORRECTED)
    (tmp_path / "notes.zip").write_bytes(zipped(NOTES))
    prepare(adopted, data, from_zip(tmp_path / "notes.zip", edition="corrected"))
    assert added_to_public(adopted, data) == {"open.txt": b"open"}
    assert kept(data) == NOTES and data.list("shapes/prepared") == before


def test_or_they_come_from_kaggle(adopted, download, data, monkeypatch, tmp_path):
    monkeypatch.setenv("KAGGLE_API_TOKEN", StandIn.TOKEN)
    with StandIn() as service:
        service.offer("shapes", download.read_bytes())
        prepare(adopted, data, PrepareOptions(edition="corrected", kaggle_url=service.url))
    assert added_to_public(adopted, data) == {"open.txt": b"open"}
    assert kept(data) == NOTES
    assert [path for path in tmp_path.rglob("shapes.zip*") if path != download] == []


def test_a_damaged_copy_names_the_cure(download, tmp_path):
    shapes, data = declare(tmp_path, corrected=WITH_NOTES), Store(tmp_path / "data")
    prepare(shapes, data, from_zip(download))
    Path(data.locate("shapes/originals.zip")).write_bytes(b"PK\x03\x04")
    with pytest.raises(MlebenchError, match=r"originals\.zip is damaged, remove it"):
        prepare(shapes, data, CORRECTED)


@pytest.mark.parametrize("name", ["../train.csv", "/train.csv", "notes/", "train.zip!train.csv"])
def test_an_original_is_a_plain_path(name, tmp_path):
    with pytest.raises(UsageError, match="no file or folder of the download"):
        declare(tmp_path, corrected={"originals": [name]})


def test_generated_data_has_none(tmp_path):
    with pytest.raises(UsageError, match="no download; remove `originals`"):
        prepare(declare(tmp_path, source="generated", corrected=WITH_NOTES), Store(tmp_path), CORRECTED)
