"""Describes the image that each id names by a thumbnail, its colours and the directions of its edges."""

import zipfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from files import NotUnderstood
from PIL import Image

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
MAX_IMAGES = 50_000
SIDE = 32
THUMBNAIL_SIDE = 8
CELLS_A_SIDE = 2
DIRECTIONS = 8

ImageFile = Path | zipfile.Path


def image_features(data: Path, train_ids: list[str], test_ids: list[str]) -> np.ndarray | None:
    """A row for each id, training ids first. None unless every id names an image."""
    if len(train_ids) + len(test_ids) > MAX_IMAGES:
        return None
    with ExitStack() as archives:
        images = _list_images(data, archives)
        train, test = _by_name(images, "train"), _by_name(images, "test")
        try:
            files = [train[name] for name in train_ids] + [test[name] for name in test_ids]
        except KeyError:
            return None
        return np.array([_describe(file) for file in files])


def _list_images(data: Path, archives: ExitStack) -> dict[str, ImageFile]:
    images: dict[str, ImageFile] = {
        path.relative_to(data).as_posix(): path
        for path in sorted(data.rglob("*"))
        if path.suffix.lower() in SUFFIXES
    }
    for path in sorted(data.glob("*.zip")):
        root = zipfile.Path(archives.enter_context(zipfile.ZipFile(path)))
        names = [name for name in root.root.namelist() if name.lower().endswith(SUFFIXES)]
        images |= {f"{path.stem}/{name}": root / name for name in names}
    return images


def _by_name(images: dict[str, ImageFile], part: str) -> dict[str, ImageFile]:
    """Where training and test images share a name, the one in a folder named after `part` wins."""
    found = {}
    for location in sorted(images, key=lambda location: part in location.partition("/")[0].lower()):
        path = Path(location)
        found |= dict.fromkeys((location, path.name, path.stem), images[location])
    return found


def _describe(file: ImageFile) -> np.ndarray:
    try:
        with file.open("rb") as content, Image.open(content) as image:
            image.draft("RGB", (SIDE, SIDE))
            colour = image.convert("RGB")
    except OSError as error:
        raise NotUnderstood(f"{file.name} is not a readable image") from error
    thumbnail = colour.convert("L").resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX)
    pixels = np.asarray(colour.resize((SIDE, SIDE), Image.Resampling.BILINEAR), dtype=float)
    channels = pixels.transpose(2, 0, 1).reshape(3, -1)
    colours = [channels.mean(axis=1), channels.std(axis=1)]
    return np.concatenate([np.ravel(thumbnail), *colours, _edges(channels.mean(axis=0).reshape(SIDE, SIDE))])


def _edges(grey: np.ndarray) -> np.ndarray:
    """For each cell, the strength of its edges in each direction."""
    down, across = np.gradient(grey)
    direction = (np.arctan2(down, across) / (2 * np.pi) * DIRECTIONS).round().astype(int) % DIRECTIONS
    band = np.arange(SIDE) * CELLS_A_SIDE // SIDE
    bins = (band[:, None] * CELLS_A_SIDE + band) * DIRECTIONS + direction
    return np.sqrt(np.bincount(bins.ravel(), np.hypot(down, across).ravel(), CELLS_A_SIDE**2 * DIRECTIONS))
