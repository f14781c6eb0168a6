import hashlib
import json
import tarfile
import tempfile
import zipfile
from pathlib import Path

import py7zr

from mlebench_ray.datasets.archives import extract
from mlebench_ray.datasets.recipes.run import run_recipe

VECTORS = Path(__file__).resolve().parents[1] / "vectors"


def md5(content):
    return hashlib.md5(content).hexdigest()


def expected(competition_id):
    return json.loads((VECTORS / competition_id / "prepared.json").read_text())


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}


def members(path):
    """The files in an archive, read by the standard tools and not by the code under test."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return {item.filename: archive.read(item) for item in archive.infolist() if not item.is_dir()}
    if path.suffix == ".7z":
        with tempfile.TemporaryDirectory() as folder, py7zr.SevenZipFile(path) as archive:
            archive.extractall(folder)
            return {name: file.read_bytes() for name, file in files_in(Path(folder)).items()}
    with tarfile.open(path) as archive:
        return {item.name: archive.extractfile(item).read() for item in archive if item.isfile()}


def checksums(folder, listed=()):
    """MD5s under the names that the vectors use: archives by their members, unless `listed` whole."""
    found = {}
    for name, path in files_in(folder).items():
        if name.endswith((".zip", ".7z", ".tar", ".tar.gz")) and name not in listed:
            found |= {f"{name}!{member}": md5(content) for member, content in members(path).items()}
        else:
            found[name] = md5(path.read_bytes())
    return found


def prepare(competition, download, folder, verify=False):
    extract(download, folder / "raw")
    run_recipe(competition, folder / "raw", folder / "prepared", verify=verify)
    return folder / "prepared"
