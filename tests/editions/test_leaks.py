"""Each leak is read as an agent would read it, from the public files alone, in both editions."""

import io
import json
import struct
import zipfile
from collections import Counter

import google_crc32c
import numpy as np
import pandas as pd
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from PIL import Image, ImageDraw
from scipy.io import loadmat, savemat

from tests.editions.helpers import download_of, editions, shows, tarred
from tests.recipes.helpers import members, zipped


def example_class():
    """`tf.train.Example`, for Google's own parser."""
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for name, fields in {
        "Bytes": [("value", 1, 12, None)],
        "Ints": [("value", 1, 3, None)],
        "Feature": [("bytes_list", 1, 11, "Bytes"), ("int64_list", 3, 11, "Ints")],
        "Entry": [("key", 1, 9, None), ("value", 2, 11, "Feature")],
        "Features": [("feature", 1, 11, "Entry")],
        "Example": [("features", 1, 11, "Features")],
    }.items():
        message, label = file.message_type.add(name=name), 3 if name in ("Bytes", "Ints", "Features") else 1
        for field, number, kind, of in fields:
            message.field.add(name=field, number=number, type=kind, type_name=of, label=label)
    (pool := descriptor_pool.DescriptorPool()).Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def checksum(content):
    crc = google_crc32c.value(content)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) % 2**32)


def records(shard):
    stream = io.BytesIO(shard)
    while length := stream.read(8):
        assert stream.read(4) == checksum(length)
        yield (record := stream.read(struct.unpack("<Q", length)[0]))
        assert stream.read(4) == checksum(record)


@shows("TFRecords", "cassava", "siim-isic")
def test_labels_in_test_shards(name, tmp_path):
    download, example = download_of(name), example_class()
    table = pd.read_csv(io.BytesIO(download["train.csv"]))
    labels = dict(zip(table.iloc[:, 0], table.iloc[:, -1], strict=True))
    for path in [path for path in download if path.endswith(".tfrec")]:
        pieces = []
        for record in map(example.FromString, records(download[path])):
            features = {entry.key: entry.value for entry in record.features.feature}
            features["image"].bytes_list.value[0] *= 10_000  # as long as a real one
            label = labels.get(features["image_name"].bytes_list.value[0].decode(), 0)
            record.features.feature.add(key="target").value.int64_list.value.append(label)
            pieces += [struct.pack("<Q", record.ByteSize()), record.SerializeToString()]
        download[path] = b"".join(piece + checksum(piece) for piece in pieces)

    def read(edition):
        shards = sorted(path for path in edition.public.rglob("*.tfrec") if "test" in path.name)
        examples = [example.FromString(record) for path in shards for record in records(path.read_bytes())]
        return [{entry.key: entry.value for entry in each.features.feature} for each in examples]

    official, corrected = editions(name, tmp_path, download)
    rows = [
        (it["image_name"].bytes_list.value[0].decode(), *it["target"].int64_list.value)
        for it in read(official)
    ]
    assert official.score(pd.DataFrame(rows, columns=official.sample().columns)) == 1
    assert read(corrected) == [{key: it[key] for key in ("image", "image_name")} for it in read(official)]


@shows("test archive", "multi-modal")
def test_labels_in_test_recordings(name, tmp_path):
    download = download_of(name)
    table = pd.read_csv(io.BytesIO(download["training.csv"]), dtype=str).set_index("Id")["Sequence"]
    recordings = {}
    for number in table.index[table.index >= "0300"]:
        labels = np.array([(int(label),) for label in table[number].split()], dtype=[("Name", object)])
        frames = np.array(
            [({"WorldPosition": np.eye(3) * at},) for at in range(3)], dtype=[("Skeleton", object)]
        )
        savemat(mat := io.BytesIO(), {"Video": {"NumFrames": 3, "Frames": frames, "Labels": labels}})
        files = {f"Sample0{number}_data.mat": mat.getvalue(), f"Sample0{number}_audio.wav": number}
        recordings[f"Sample0{number}.zip"] = zipped(files)

    def read(edition):
        for archive, content in sorted(members(edition.public / "test.tar.gz").items()):
            with zipfile.ZipFile(io.BytesIO(content)) as files:
                assert files.read(archive.replace(".zip", "_audio.wav")).decode() == archive[-8:-4]
                video = loadmat(io.BytesIO(files.read(archive.replace(".zip", "_data.mat"))))["Video"][0, 0]
            assert (video["Frames"][0, 2]["Skeleton"][0, 0]["WorldPosition"] == np.eye(3) * 2).all()
            yield (
                archive[-8:-4],
                " ".join(str(label["Name"].item()) for label in video["Labels"].ravel()) + " ",
            )

    both = editions(name, tmp_path, download | {"training4.tar.gz": tarred(recordings)})
    assert [each.score(pd.DataFrame(read(each), columns=["Id", "Sequence"])) for each in both] == [0, 1]


def test_a_recording_that_cannot_be_read_is_never_published(tmp_path):
    for edition, has_mat in zip(editions("multi-modal", tmp_path), (True, False), strict=True):
        for content in members(edition.public / "test.tar.gz").values():
            assert (
                any(name.endswith(".mat") for name in zipfile.ZipFile(io.BytesIO(content)).namelist())
                == has_mat
            )


@shows("outlines", "hubmap")
def test_outlines_of_test_images(name, tmp_path):
    def mask_of(outline):
        ImageDraw.Draw(picture := Image.new("1", (20, 20))).polygon(outline, fill=1)
        edges = np.flatnonzero(np.diff(np.array(picture).T.ravel(), prepend=False, append=False)) + 1
        edges[1::2] -= edges[::2]
        return " ".join(map(str, edges))

    outlines = {f"kidney{number}": [1, 1, 3 + number, 2, 5, 17] for number in range(15)}
    download = {
        "train.csv": "id,encoding\n" + "".join(f"{key},{mask_of(it)}\n" for key, it in outlines.items()),
        "HuBMAP-20-dataset_information.csv": "image_file,width_pixels,height_pixels\n"
        + "".join(f"{key}.tiff,20,20\n" for key in outlines),
    }
    for key, outline in outlines.items():
        download[f"train/{key}.json"] = json.dumps(outline)
        download |= {f"train/{key}{end}": "[]" for end in (".tiff", "-anatomical-structure.json")}

    def score(edition):
        files = [edition.public / f"test/{key}.json" for key in edition.sample()["id"]]
        masks = [mask_of(json.loads(file.read_text())) if file.exists() else "" for file in files]
        return edition.score(edition.sample().assign(predicted=masks))

    official, corrected = editions(name, tmp_path, download)
    assert [score(official), score(corrected)] == [1, 0]
    assert len(list(corrected.public.glob("test/*-anatomical-structure.json"))) == 3
    assert len(list(corrected.public.glob("train/*.json"))) == 24


@shows("giver", "random-acts")
@pytest.mark.parametrize("is_real", [False, True])
def test_name_of_the_giver(name, is_real, request, tmp_path):
    if is_real:
        download = members(request.getfixturevalue("shared") / "real/kaggle/random-acts-of-pizza/raw.zip")
    else:
        labelled = [
            {
                "request_id": f"t{n}",
                "giver_username_if_known": "N/A" if n % 2 else "u",
                "requester_received_pizza": not n % 2,
            }
            for n in range(40)
        ]
        download = {
            "train.json": json.dumps(labelled),
            "test.json": json.dumps([dict(list(labelled[0].items())[:2])] * 20),
        }

    def score(edition):
        content = (edition.public / "test.json").read_bytes()
        assert members(edition.public / "test.zip") == {"test.json": content}
        known = [int(each.get("giver_username_if_known", "N/A") != "N/A") for each in json.loads(content)]
        return edition.score(edition.sample().assign(requester_received_pizza=known))

    official, corrected = map(score, editions(name, tmp_path, download))
    assert official > 0.6 and corrected == 0.5


@shows("span_log", "smartphone")
def test_positions_of_test_drives(name, tmp_path):
    download = download_of(name)
    for path in [path for path in download if path.endswith("ground_truth.csv")]:
        download[path.replace("ground_truth.csv", "supplemental/span_log.nmea")] = download[path]
    official, corrected = editions(name, tmp_path, download)
    trips = [
        pd.read_csv(log).assign(tripId="-".join(log.parts[-4:-2]))
        for log in official.public.glob("test/*/*/supplemental/*.nmea")
    ]
    assert official.score(pd.concat(trips)) == 0
    left = [
        {path.relative_to(each.public) for path in each.public.rglob("*.*")} for each in (official, corrected)
    ]
    assert left[1] == {path for path in left[0] if (path.parts[0], path.suffix) != ("test", ".nmea")}


@shows("Hand-drawn", "mlsp")
def test_drawings_of_test_recordings(name, tmp_path):
    def drawn_by_fold(edition):
        folds, names = (
            pd.read_csv(edition.public / f"essential_data/{it}.txt")
            for it in ("CVfolds_2", "rec_id2filename")
        )
        fold_of = folds.merge(names).set_index("filename")["fold"]
        return Counter(fold_of[path.stem] for path in edition.public.glob("*/segmentation_examples/*"))

    official, corrected = map(drawn_by_fold, editions(name, tmp_path))
    assert official[1] > 0
    assert corrected == {0: official[0]}


@shows("totals", "iwildcam-2020")
def test_class_totals(name, tmp_path):
    download, file = download_of(name), "iwildcam2020_train_annotations.json"
    content = json.loads(download[file])
    totals = Counter(annotation["category_id"] for annotation in content["annotations"])
    content["categories"] = [record | {"count": totals[record["id"]]} for record in content["categories"]]

    def test_counts(edition):
        public = json.loads((edition.public / file).read_text())
        stated = Counter({record["id"]: record.get("count", 0) for record in public["categories"]})
        return stated - Counter(annotation["category_id"] for annotation in public["annotations"])

    official, corrected = editions(name, tmp_path, download | {file: json.dumps(content)})
    assert test_counts(official) == Counter(official.answers()["Category"])
    assert not test_counts(corrected)
    assert '"count"' not in (corrected.public / "iwildcam2020_test_information.json").read_text()


@shows("online", "freesound")
def test_labels_published_by_clip_name(name, tmp_path):
    official, corrected = editions(name, tmp_path)
    published = official.answers()
    assert official.score(published) == 1
    assert corrected.score(published) is None
    assert not set(published["fname"]) & {
        *members(corrected.public / "test.zip"),
        *corrected.sample()["fname"],
    }


@shows("missing word", "billion")
def test_places_of_missing_words(name, tmp_path):
    text = "".join(" ".join(f"w{n}_{at}" for at in range(12)) + "\n" for n in range(6000))

    def share_located(edition):
        questions = pd.read_csv(edition.public / "test_v2.txt.zip")["sentence"].str.split()
        assert questions.tolist() == edition.sample()["sentence"].str.split().tolist()
        trained = len(members(edition.public / "train_v2.txt.zip")["train_v2.txt"].splitlines())
        draws = np.random.RandomState(0)
        places = [
            draws.randint(1, 11) for _ in range(trained + len(questions)) if draws.random_sample() <= 0.01
        ]
        answers = edition.answers()["sentence"].str.split()
        options = [[full[:at] + full[at + 1 :] for at in range(1, 11)] for full in answers]
        return np.mean(
            [it.index(words) + 1 == at for it, words, at in zip(options, questions, places, strict=True)]
        )

    official, corrected = map(
        share_located, editions(name, tmp_path, {"train_v2.txt.zip": zipped({"train_v2.txt": text})})
    )
    assert official == 1 and corrected < 0.3


@shows("Frames", "ml2021")
def test_neighbouring_frames(name, tmp_path):
    frames = np.arange(2000.0)[:, None] * [1, -1]
    labels = np.repeat(np.random.RandomState(1).randint(39, size=100), 20).astype("<U2")
    download = {}
    for file, array in {"train_11": frames, "train_label_11": labels, "test_11": frames[:700]}.items():
        np.save(buffer := io.BytesIO(), array)
        download[f"timit_11/timit_11/{file}.npy"] = buffer.getvalue()

    def arrays(edition):
        return [
            np.load(edition.public / f"timit_11/timit_11/{it}_11.npy")
            for it in ("train", "train_label", "test")
        ]

    def score(edition):
        train, known, test = arrays(edition)
        nearest = abs(test[:, :1] - train[:, 0]).argmin(axis=1)
        return edition.score(edition.sample().assign(ClassId=known[nearest]))

    official, corrected = editions(name, tmp_path, download)
    assert score(official) > 0.9 and score(corrected) < 0.1
    train, known, test = arrays(corrected)
    assert np.array_equal(np.concatenate([train, test]), frames)
    assert [*known, *corrected.answers()["ClassId"].astype(str)] == list(labels)


@shows("Overlapping", "movie")
def test_phrases_of_one_sentence(name, tmp_path):
    rows = "".join(f'{n + 1}\t{n // 10}\tsay ""{n}\t{n // 10 % 5}\n' for n in range(500))
    download = {"train.tsv.zip": zipped({"train.tsv": "PhraseId\tSentenceId\tPhrase\tSentiment\n" + rows})}

    def parts(edition):
        return [pd.read_csv(edition.public / f"{it}.tsv.zip", sep="\t") for it in ("train", "test")]

    def score(edition):
        train, test = parts(edition)
        known = test["SentenceId"].map(train.groupby("SentenceId")["Sentiment"].first())
        return edition.score(test.assign(Sentiment=known.fillna(2)))

    official, corrected = editions(name, tmp_path, download)
    assert score(official) == 1 and score(corrected) < 0.4
    phrases = [
        pd.concat(parts(each)).set_index("PhraseId")["Phrase"].to_dict() for each in (official, corrected)
    ]
    assert phrases[0] == phrases[1]


@shows("several answers", "google-quest")
def test_ratings_of_the_same_question(name, tmp_path):
    table = pd.read_csv(io.BytesIO(download_of(name)["train.csv"])).sample(200, replace=True, random_state=0)
    targets, questions = list(table.columns[11:]), np.arange(200) // 5
    table = table.assign(qa_id=range(200), question_title=[f"Why {number}?" for number in questions])
    table[targets] = np.random.RandomState(0).rand(40, 30)[questions]

    def score(edition):
        train, test = (pd.read_csv(edition.public / f"{it}.csv") for it in ("train", "test"))
        known = train.groupby("question_title")[targets].first().reindex(test["question_title"])
        return edition.score(known.set_axis(test["qa_id"]).reset_index().fillna(edition.sample()))

    official, corrected = editions(name, tmp_path, {"train.csv": table.to_csv(index=False)})
    assert score(official) == 1 and score(corrected) == corrected.score(corrected.sample()) < 0.2
    others = ~table["question_title"].isin(pd.read_csv(official.public / "test.csv")["question_title"])
    assert set(pd.read_csv(corrected.public / "train.csv")["qa_id"]) == set(table["qa_id"][others])


@shows("incidence angle", "statoil")
def test_images_without_an_angle(name, tmp_path):
    images = [
        {"id": f"i{n}", "band_1": [n], "inc_angle": 30.5 if n < 30 else "na", "is_iceberg": int(n < 15)}
        for n in range(60)
    ]
    download = {
        "train.json.7z": zipped({"data/processed/train.json": json.dumps(images)}),
        "test.json.7z": zipped({"data/processed/test.json": '[{"id": "", "band_1": [], "inc_angle": 1}]'}),
    }

    def part(edition, side):
        return json.loads(members(edition.public / f"{side}.json.7z")[f"{side}.json"])

    def score(edition):
        rows = [(image["id"], 0 if image["inc_angle"] == "na" else 0.5) for image in part(edition, "test")]
        return edition.score(pd.DataFrame(rows, columns=["id", "is_iceberg"]))

    official, corrected = editions(name, tmp_path, download)
    assert score(official) < 0.6 and score(corrected) == round(np.log(2), 5)
    labels = corrected.answers().set_index("id")["is_iceberg"]
    tested = [image | {"is_iceberg": labels[image["id"]]} for image in part(corrected, "test")]
    assert sorted(part(corrected, "train") + tested, key=lambda image: image["band_1"]) == images


@shows("grid of weeks", "osic")
def test_weeks_of_scored_visits(name, tmp_path):
    def last_week(edition):
        return edition.sample()["Patient_Week"].str.rpartition("_")[2].astype(int).max()

    def accepted_alone(edition):
        sample = official.sample()
        return [edition.score(sample[at : at + 1]) is not None for at in range(0, len(sample), 7)]

    official, corrected = editions(name, tmp_path)
    assert last_week(official) == official.answers().dropna()["Weeks"].max() < last_week(corrected) == 133
    assert set(accepted_alone(official)) == {True, False}
    assert set(accepted_alone(corrected)) == {False}
    assert corrected.score(corrected.sample()) == corrected.score(official.sample()) < 0


@shows("first visit", "osic")
def test_first_visit(name, tmp_path):
    rows = "".join(
        f"P{n},{week},{2000 + 100 * week},1.0,60,Male,Never\n" for n in range(10) for week in (0, 20)
    )
    download = {"train.csv": "Patient,Weeks,FVC,Percent,Age,Sex,SmokingStatus\n" + rows}
    download |= {f"train/P{n}/1.dcm": "" for n in range(10)}

    def gain(edition):
        shown = pd.read_csv(edition.public / "test.csv")["FVC"].item()
        return edition.score(edition.sample().assign(FVC=shown)) - edition.score(
            edition.sample().assign(FVC=0)
        )

    official, corrected = map(gain, editions(name, tmp_path, download))
    assert official > 5 and corrected == 0
