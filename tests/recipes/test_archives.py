import io
import shutil
import stat
import tarfile
import zipfile

import py7zr
import pytest

from mlebench_ray.datasets.sources import archives
from mlebench_ray.datasets.sources.archives import extract
from mlebench_ray.errors import MlebenchError
from mlebench_ray.units import MIB, format_size
from tests.recipes.helpers import files_in, write_files, zipped

FILES = {"a.txt": b"one" * 500, "deep/er/b.bin": bytes(range(256)) * 20}


def tarred(files, mode="w", extra=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        if extra:
            archive.addfile(extra)
    return buffer.getvalue()


def seven_zipped(files):
    buffer = io.BytesIO()
    with py7zr.SevenZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(content, "placeholder")
            archive.header.files_info.files[-1]["filename"] = name
    return buffer.getvalue()


PACKERS = {
    "zip": zipped,
    "7z": seven_zipped,
    "tar": tarred,
    "gz": lambda files: tarred(files, "w:gz"),
    "bz2": lambda files: tarred(files, "w:bz2"),
    "xz": lambda files: tarred(files, "w:xz"),
}


def refusal(tmp_path, content):
    archive = write_files(tmp_path, {"archive": content}) / "archive"
    with pytest.raises(MlebenchError) as caught:
        extract(archive, tmp_path / "out/into")
    assert "\n" not in str(caught.value)
    assert list(files_in(tmp_path)) == ["archive"]
    assert not list((tmp_path / "out/into").iterdir())
    return str(caught.value)


@pytest.mark.parametrize("kind", PACKERS)
def test_unpacks_beside_what_is_there(kind, tmp_path):
    write_files(tmp_path, {"archive": PACKERS[kind](FILES), "into/deep/kept": b"kept"})
    extract(tmp_path / "archive", tmp_path / "into")
    found = {name: path.read_bytes() for name, path in files_in(tmp_path / "into").items()}
    assert found == FILES | {"deep/kept": b"kept"}


def test_a_tar_that_ends_in_a_zip_is_a_tar(tmp_path):
    write_files(tmp_path, {"archive": tarred({"inner.zip": zipped(FILES)})})
    extract(tmp_path / "archive", tmp_path / "into")
    assert list(files_in(tmp_path / "into")) == ["inner.zip"]


@pytest.mark.parametrize("kind", ["zip", "7z", "tar"])
@pytest.mark.parametrize("name", ["../escaped", "a/../../../escaped", "..\\escaped", "{folder}/escaped"])
def test_refuses_names_that_lead_outside(kind, name, tmp_path):
    content = PACKERS[kind](FILES | {name.format(folder=tmp_path): b"x"})
    assert "leads outside the folder" in refusal(tmp_path, content)


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.CHRTYPE])
def test_refuses_links_and_special_files_in_a_tar(kind, tmp_path):
    member = tarfile.TarInfo("odd")
    member.type, member.linkname = kind, "a.txt"
    assert "'odd' is a link or a special file" in refusal(tmp_path, tarred(FILES, extra=member))


def test_refuses_a_link_in_a_zip(tmp_path):
    member = zipfile.ZipInfo("odd")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert "is a link" in refusal(tmp_path, zipped({member: ".."}))


def test_refuses_a_link_in_a_7z(tmp_path):
    buffer, link = io.BytesIO(), tmp_path / "odd"
    link.symlink_to(tmp_path)
    with py7zr.SevenZipFile(buffer, "w") as archive:
        archive.write(link, "odd")
    link.unlink()
    assert "is a link" in refusal(tmp_path, buffer.getvalue())


def test_does_not_follow_a_link_that_is_already_there(tmp_path):
    write_files(tmp_path, {"archive": zipped(FILES), "elsewhere/kept": b"", "into/kept": b""})
    (tmp_path / "into/deep").symlink_to(tmp_path / "elsewhere")
    extract(tmp_path / "archive", tmp_path / "into")
    assert list(files_in(tmp_path / "elsewhere")) == ["kept"]


@pytest.mark.parametrize("kind", PACKERS)
@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_broken_archive_gets_one_line(kind, damage, tmp_path):
    content = bytearray(PACKERS[kind](FILES))
    # A plain tar has checksums for its headers only: this is the second one.
    place = 2048 if kind == "tar" else len(content) // 2
    if damage == "cut":
        del content[place:]
    else:
        content[place] ^= 0xFF
    assert "not an intact zip, 7z or tar archive" in refusal(tmp_path, bytes(content))


@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>"])
def test_other_files_are_no_archives(content, tmp_path):
    assert "not an intact" in refusal(tmp_path, content)


def test_a_missing_archive_is_named(tmp_path):
    with pytest.raises(MlebenchError, match=r"absent\.zip: No such file"):
        extract(tmp_path / "absent.zip", tmp_path / "into")


def test_refuses_expansion_by_the_header_alone(tmp_path):
    member = tarfile.TarInfo("huge")
    member.size = 2 * archives.EXPANSION_ALLOWANCE
    assert "expands beyond the limit of 1GiB" in refusal(tmp_path, member.tobuf() + bytes(2048))


def test_a_large_archive_may_expand_to_200_times_its_size(tmp_path):
    member = tarfile.TarInfo("huge")
    member.size = 2000 * MIB  # with the 4 KiB that a member counts, just too much
    content = member.tobuf().ljust(10 * MIB, b"\0")
    assert f"expands beyond the limit of {format_size(2000 * MIB)}" in refusal(tmp_path, content)


@pytest.mark.parametrize("kind", ["zip", "7z", "gz"])
def test_refuses_what_the_disk_cannot_hold(kind, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=8000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "needs more than the 7.8KiB free" in refusal(tmp_path, PACKERS[kind](FILES))
