"""A small competition of one's own, with an image for each row, and its download."""

import hashlib
import random
import shutil
import zipfile
from pathlib import Path

import yaml

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.datasets.preparing.prepare import PrepareOptions, prepare
from mlebench_ray.store import Store

VECTORS = Path(__file__).resolve().parents[1] / "vectors"
DECLARATION = {
    "summary": "Tell the shapes apart.",
    "metric": "accuracy",
    "is_lower_better": False,
    "leaderboard": {"thresholds": {"gold": 0.9, "silver": 0.8, "bronze": 0.7, "median": 0.6}},
    "grading": {"id": "id", "targets": "label", "metric": "accuracy"},
    "preparation": {
        "read": "train.csv",
        "split": {"test_size": 0.25},
        "tables": {
            "public/train.csv": "train",
            "private/test.csv": "test",
            "public/sample_submission.csv": {"columns": ["id"], "set": {"label": 0}},
        },
        "media": [
            {"from": "images/{id}.bin", "train": "public/train/{id}.bin", "test": "public/test/{id}.bin"}
        ],
        "folders": ["public/empty"],
    },
}


def declare(root, name="shapes", **changes):
    (root / name).mkdir(parents=True, exist_ok=True)
    (root / name / "competition.yaml").write_text(yaml.safe_dump(DECLARATION | changes, sort_keys=False))
    return load_competition(root / name)


def write_download(path, rows=20, seed=0, image_bytes=50):
    draw = random.Random(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "train.csv", "id,label\n" + "".join(f"{n},{draw.randrange(3)}\n" for n in range(rows))
        )
        for number in range(rows):
            archive.writestr(f"images/{number}.bin", draw.randbytes(image_bytes))
    return path


def from_zip(download, **options):
    return PrepareOptions(source=str(download), **options)


def with_checksums(root, download, assets=None):
    """The competition whose official data comes from `download`, and a folder like the reference's."""
    prepare(declare(root), Store(root / "first"), from_zip(download))
    prepared = root / "reference" / "shapes" / "prepared"
    shutil.copytree(root / "first" / "shapes" / "prepared", prepared)
    (prepared / "public" / "description.md").write_text("The reference's description.")
    checksums = {
        side: {
            path.name: hashlib.md5(path.read_bytes()).hexdigest() for path in (prepared / side).glob("*.csv")
        }
        for side in ("public", "private")
    }
    pinned = {name: hashlib.sha256(content).hexdigest() for name, content in (assets or {}).items()}
    competition = declare(root, checksums=checksums | {"zip": "0" * 32, "assets": pinned})
    return competition, root / "reference"


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
