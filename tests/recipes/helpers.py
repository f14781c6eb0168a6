import hashlib
import io
import json
import tarfile
import tempfile
import zipfile
from pathlib import Path

import py7zr
import yaml

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.datasets.recipes.run import run_recipe
from mlebench_ray.datasets.sources.archives import extract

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


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def own_competition(folder, preparation, script=None):
    """A user's competition whose `preparation:` section is the given YAML."""
    declared = {
        "metric": "accuracy",
        "is_lower_better": False,
        "leaderboard": {"thresholds": {"gold": 0.9, "silver": 0.8, "bronze": 0.7, "median": 0.5}},
        "preparation": yaml.safe_load(preparation),
    }
    files = {"competition.yaml": yaml.safe_dump(declared, sort_keys=False)}
    return load_competition(write_files(folder / "mine", files | ({"prepare.py": script} if script else {})))
