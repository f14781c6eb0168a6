"""Prepared data of format 1 stays usable. `format_1/bucket` holds a bucket's objects, in both editions."""

import json
import uuid
from pathlib import Path

import pytest

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.datasets.layout.manifest import correction_digest, recipe_digest
from mlebench_ray.datasets.node_cache.staging import staged
from mlebench_ray.datasets.preparing.prepare import PrepareOptions, prepare
from mlebench_ray.store import Store

STORED = Path(__file__).with_name("format_1")


@pytest.mark.parametrize(("edition", "test_ids"), [("official", [2, 6]), ("corrected", [101, 102])])
def test_a_buckets_packs_are_staged_whole_and_not_prepared_again(edition, test_ids, tmp_path, monkeypatch):
    monkeypatch.setenv("MLEBENCH_RAY_NODE_DIR", str(tmp_path))
    shapes, data = load_competition(STORED / "shapes"), Store(f"memory://{uuid.uuid4().hex}")
    for key in Store(STORED / "bucket").list():
        data.upload(STORED / "bucket" / key, key)

    assert prepare(shapes, data, PrepareOptions(edition=edition)).outcome == "skipped"
    with staged(shapes, data, edition) as public:
        sizes = {key: entry.size for key, entry in Store(public).list().items() if key.endswith(".bin")}
    images = [f"train/{n}.bin" for n in (0, 1, 3, 4, 5, 7)] + [f"test/{n}.bin" for n in test_ids]
    assert sizes == dict.fromkeys(images, 8)


def test_no_built_in_recipe_disowns_the_data_that_it_made():
    """A digest covers the script's text, so even a new comment would have users prepare their data again."""
    for name, released in json.loads((STORED / "recipes.json").read_text()).items():
        competition = load_competition(name)
        today = [recipe_digest(competition)[:16], correction_digest(competition)[:16]]
        assert today[: len(released)] == released, name
