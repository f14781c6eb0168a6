"""The leaks that are read by replaying a published seed, in both editions."""

import itertools
import json
import math
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tests.editions.helpers import editions, shows, tarred
from tests.recipes.helpers import zipped


def drawn(count):
    return np.random.RandomState(0).permutation(count)


def share_right(edition, guesses):
    return np.mean(edition.answers().iloc[:, 1].to_numpy() == np.array(guesses))


@shows("published seed", "alaska2")
def test_labels_drawn_from_a_seed(name, tmp_path):
    (draws := random.Random(0)).shuffle(list(range(5000)))
    labels = [draws.choice([0, 1]) and draws.choice([1, 1, 1]) for _ in range(5000)]
    official, corrected = editions(name, tmp_path)
    assert official.score(official.sample().assign(Label=labels)) == 1
    assert corrected.score(corrected.sample().assign(Label=labels)) == pytest.approx(0.586, abs=0.03)


@shows("published seed", "dogs-vs-cats")
def test_labels_from_names_and_a_seed(name, tmp_path):
    images = {f"train/{animal}.{n}.jpg": f"{animal}{n}" for animal in ("cat", "dog") for n in range(400)}
    official, corrected = editions(name, tmp_path, {"train.zip": zipped(images)})
    guesses = (drawn(800)[:80] >= 400).astype(int)
    assert official.score(official.sample().assign(label=guesses)) == 0
    assert share_right(corrected, guesses) < 0.7


def sorted_by_label(name, labels):
    """A download whose rows, or files, are in the order of their labels."""
    names = [f"{number:04}" for number in range(len(labels))]
    rows = list(zip(labels, names, strict=True))
    if name == "paddy":
        table = "image_id,label\n" + "".join(f"{it}.jpg,{label}\n" for label, it in rows)
        return {"train.csv": table} | {f"train_images/{label}/{it}.jpg": it for label, it in rows}
    if name == "plant-seedlings":
        return {f"train/{label}/{it}.png": it for label, it in rows}
    return {"train.7z": tarred({f"train/audio/{label}/{it}.wav": it.encode() for label, it in rows})}


@shows("sorted by", "paddy", "plant-seedlings", "tensorflow-speech")
def test_a_seeded_draw_from_a_list_sorted_by_label(name, tmp_path):
    labels = [word for word in ("down", "go", "left", "no", "up") for _ in range(100)]

    def score(edition):
        folders = Counter(path.parent.name for path in edition.public.glob("train*/**/*.*"))
        trained, sample = sorted(folders.elements()), edition.sample()
        places = drawn(len(trained) + len(sample))
        neighbours = np.searchsorted(np.sort(places[len(sample) :]), places[: len(sample)])
        sample[sample.columns[1]] = np.take(trained, neighbours, mode="clip")
        return edition.score(sample)

    official, corrected = map(score, editions(name, tmp_path, sorted_by_label(name, labels)))
    assert official > 0.95 and corrected < 0.4


@shows("undoing", "herbarium-2020", "herbarium-2021", "herbarium-2022", "inaturalist")
def test_a_seeded_shuffle_of_blocks_of_species(name, tmp_path):
    def accuracy(edition):
        files = [
            json.loads(path.read_text())
            for path in sorted(edition.public.rglob("*.json"))
            if "val" not in path.name
        ]
        test, train = files
        listed = [
            str(image.get("image_id", image.get("id")))
            for image in (test if isinstance(test, list) else test["images"])
        ]
        assert listed == edition.sample().iloc[:, 0].astype(str).tolist()
        blocks = []
        for category, kept in Counter(each["category_id"] for each in train["annotations"]).items():
            share = edition.competition.preparation["split"]["test_size"]
            blocks += [category] * next(n for n in itertools.count(1) if n == math.ceil(share * (n + kept)))
        random.Random(0).shuffle(blocks)
        return share_right(edition, blocks)

    official, corrected = map(accuracy, editions(name, tmp_path, species_download(name)))
    assert official == 1 and corrected < 0.3


def species_download(name):
    root = {
        "herbarium-2020": "nybg2020/train/",
        "herbarium-2021": "train/",
        "herbarium-2022": "train_images/",
    }.get(name, "")
    key = "image_id" if name == "herbarium-2022" else "id"
    count = 12 * 24
    images = [{key: n, "file_name": f"train_val2019/{n % 12}/{n}.jpg"} for n in range(count)]
    annotations = [{"image_id": n, "category_id": n % 12} for n in range(count)]
    metadata = json.dumps({"images": images, "annotations": annotations, "info": {}, "licenses": []})
    where = {"herbarium-2022": "train_metadata.json", "inaturalist": "train2019.json"}.get(
        name, root + "metadata.json"
    )
    return {where: metadata, "val2019.json": "{}"} | {
        root + it["file_name"]: it["file_name"] for it in images
    }


@shows("same seed", "whale-cat")
def test_a_seeded_choice_among_each_whales_photographs(name, tmp_path):
    whales = {f"{n:04}.jpg": f"w_{n // 2}" for n in range(80)}
    table = "Image,Id\n" + "".join(f"{image},{whale}\n" for image, whale in whales.items())
    download = {"train.csv": table + "".join(f"z{n}.jpg,new_whale\n" for n in range(12))}
    download |= {f"train/{image}": image for image in [*whales, *(f"z{n}.jpg" for n in range(12))]}

    def agreement_of_orders(edition):
        pairs = edition.answers().merge(pd.read_csv(edition.public / "train.csv"), on="Id")
        pairs = pairs[pairs["Id"] != "new_whale"]
        return pairs["Image_x"].rank().corr(pairs["Image_y"].rank()), pairs["Image_x"] < pairs["Image_y"]

    (official, is_earlier), (corrected, _) = map(agreement_of_orders, editions(name, tmp_path, download))
    assert is_earlier.all()
    assert official == pytest.approx(1) and abs(corrected) < 0.4
