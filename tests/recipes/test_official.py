"""The built-in recipes give the reference's bytes, on the vectors and on real downloads."""

import json
import math

import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from mlebench_ray.catalog.competition import competition_ids, load_competition
from mlebench_ray.datasets.recipes.run import run_recipe
from mlebench_ray.datasets.sources.archives import extract
from mlebench_ray.errors import MlebenchError
from tests.recipes.helpers import VECTORS, checksums, expected, files_in, md5, prepare, write_files, zipped

IDS = sorted(path.parent.name for path in VECTORS.glob("*/prepared.json"))
ICECUBE = "icecube-neutrinos-in-deep-ice"
# Their bytes depend on the library that wrote them.
BY_CONTENT = {ICECUBE: ["public/train_meta.parquet", "public/test_meta.parquet"]}
# The vectors were made with another quota of test notebooks.
VECTOR_SPLITS = {"AI4Code": {"test_size": 40}}
REAL = [
    "aerial-cactus-identification",
    "denoising-dirty-documents",
    "detecting-insults-in-social-commentary",
    "leaf-classification",
    "nomad2018-predict-transparent-conductors",
    "random-acts-of-pizza",
    "spaceship-titanic",
    "spooky-author-identification",
    "tweet-sentiment-extraction",
    "us-patent-phrase-to-phrase-matching",
]


def official(competition):
    sums = competition.checksums
    sides = {"public": sums.public, "private": sums.private}
    return {f"{side}/{name}": value for side, own in sides.items() for name, value in own.items()}


def test_every_kaggle_competition_has_vectors():
    assert [name for name in competition_ids() if load_competition(name).source == "kaggle"] == IDS
    assert len(IDS) == 82


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("competition_id", IDS)
def test_vectors(competition_id, tmp_path):
    competition, vectors = load_competition(competition_id), expected(competition_id)
    if competition_id in VECTOR_SPLITS:
        split = competition.preparation["split"] | VECTOR_SPLITS[competition_id]
        competition = competition.model_copy(
            update={"preparation": competition.preparation | {"split": split}}
        )
    raw, prepared = tmp_path / "raw", tmp_path / "prepared"
    extract(VECTORS / competition_id / "raw.zip", raw)
    before = {name: path.read_bytes() for name, path in files_in(raw).items()}

    run_recipe(competition, raw, prepared, verify=not vectors["size_checks_relaxed"])

    found = checksums(prepared)
    assert found.keys() == vectors["md5"].keys()
    assert [name for name in found if found[name] != vectors["md5"][name]] == [
        name for name in found if name in BY_CONTENT.get(competition_id, ())
    ]
    assert {*official(competition), competition.answers, competition.sample_submission} <= set(found)
    assert sorted(path.name for path in prepared.iterdir()) == ["private", "public"]
    assert {name: path.read_bytes() for name, path in files_in(raw).items()} == before


def test_icecube_tables_by_content(tmp_path):
    prepared = prepare(load_competition(ICECUBE), VECTORS / ICECUBE / "raw.zip", tmp_path)
    events = pd.read_parquet(tmp_path / "raw/train_meta.parquet")
    _, batches = train_test_split(events["batch_id"].unique(), test_size=0.1, random_state=0)
    is_test = events["batch_id"].isin(batches)
    tables = [events[~is_test], events[is_test].drop(columns=["azimuth", "zenith"])]
    for name, table in zip(BY_CONTENT[ICECUBE], tables, strict=True):
        pd.testing.assert_frame_equal(pd.read_parquet(prepared / name), table.reset_index(drop=True))


@pytest.mark.parametrize("competition_id", [name for name in IDS if expected(name)["size_checks_relaxed"]])
def test_real_sizes_are_checked_unless_skipped(competition_id, tmp_path):
    with pytest.raises(MlebenchError, match=r"has \d+ (rows|lines), not"):
        prepare(load_competition(competition_id), VECTORS / competition_id / "raw.zip", tmp_path, verify=True)


@pytest.mark.parametrize("competition_id", REAL)
def test_real_downloads(competition_id, shared, tmp_path):
    competition = load_competition(competition_id)
    prepared = prepare(
        competition, shared / "real/kaggle" / competition_id / "raw.zip", tmp_path, verify=True
    )
    published = official(competition)
    assert competition.answers in published
    assert {name: md5((prepared / name).read_bytes()) for name in published} == published


def test_real_file_names_give_the_published_checksums(tmp_path):
    """The tables of this competition follow from the names of its 25,000 images alone."""
    competition = load_competition("dogs-vs-cats-redux-kernels-edition")
    tables_only = competition.model_copy(update={"preparation": competition.preparation | {"media": []}})
    images = {f"train/{animal}.{number}.jpg": b"" for animal in ("cat", "dog") for number in range(12500)}
    raw = write_files(tmp_path / "raw", {"train.zip": zipped(images)})
    run_recipe(tables_only, raw, tmp_path / "prepared", verify=True)
    assert checksums(tmp_path / "prepared") == official(competition)


def test_herbarium_test_images_fill_folders_of_a_thousand(tmp_path):
    count = 5100
    images = [{"id": number, "file_name": f"images/{number}.jpg"} for number in range(count)]
    annotations = [{"image_id": number, "category_id": 7} for number in range(count)]
    metadata = {"annotations": annotations, "images": images, "info": {}, "licenses": []}
    files = {f"train/{image['file_name']}": b"" for image in images}
    raw = write_files(tmp_path / "raw", files | {"train/metadata.json": json.dumps(metadata)})
    run_recipe(load_competition("herbarium-2021-fgvc8"), raw, tmp_path / "prepared", verify=True)
    names = set(files_in(tmp_path / "prepared/public/test/images"))
    assert len(names) == math.ceil(0.2 * count)
    assert {"000/0.jpg", "000/999.jpg", "001/1000.jpg"} <= names
