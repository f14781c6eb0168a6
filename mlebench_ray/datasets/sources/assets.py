"""Descriptions, leaderboards and instructions, from the reference's repository at a pinned commit."""

import contextlib
import hashlib
import os
import time
from pathlib import Path

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.catalog.leaderboards import LEADERBOARD, asset_key
from mlebench_ray.datasets.layout.inventory import DESCRIPTION
from mlebench_ray.datasets.layout.manifest import DataManifest, NotPrepared, has_leaderboard, prepare_command
from mlebench_ray.documents import read_text
from mlebench_ray.errors import StoreFault, UsageError
from mlebench_ray.store import Store
from mlebench_ray.units import MIB, format_size

PINNED = "openai/mle-bench/783b15af77404fbaffe7255b0c4a934b46153389"
GITHUB_FILES = f"https://raw.githubusercontent.com/{PINNED}"
GITHUB_LFS_FILES = f"https://media.githubusercontent.com/media/{PINNED}"
INSTRUCTIONS = {
    "instructions.txt": "7f6bfde87ed88d53afef1688dd9206753982baf4a4038e87d6069ab57224ec7a",
    "instructions_obfuscated.txt": "cbeb320b53cef0fe1040608183cfc9001b0fe0ca593f5e819b25317f4282ffe3",
}
MAX_ASSET_BYTES = 16 * MIB
TIMEOUT_S = 5.0
# After a source fails to answer, this process does not ask it again for this long.
GIVE_UP_FOR_S = 60.0

_DESCRIPTION_NAME = "description.md"
_OBFUSCATED_DESCRIPTION = "description_obfuscated.md"
_OBFUSCATED_INSTRUCTIONS = "instructions_obfuscated.txt"
_LFS_POINTER = b"version https://git-lfs"
_CONSEQUENCES = {
    _DESCRIPTION_NAME: "a short summary stands in for the description",
    LEADERBOARD: "percentiles stay empty",
}
_unreachable: dict[str, tuple[float, str]] = {}


class Unavailable(Exception):
    """Its text is the cause, as a clause."""


def instructions(competition: Competition, data: Store, obfuscated: bool = False) -> str | None:
    """The official instructions, if `prepare` could fetch them."""
    name = _OBFUSCATED_INSTRUCTIONS if obfuscated else "instructions.txt"
    try:
        return data.read(asset_key(competition, name)).decode()
    except FileNotFoundError:
        return None


def obfuscated_description(competition: Competition, data: Store) -> bytes:
    """From the competition's own folder, else as `prepare` kept it. The plain one never stands in."""
    if (own := competition.folder / _OBFUSCATED_DESCRIPTION).is_file():
        return read_text(own).encode()
    if _OBFUSCATED_DESCRIPTION not in competition.checksums.assets:
        raise UsageError(
            f"{competition.id} has no obfuscated description; write {own}, or leave out --obfuscate."
        )
    _require_kept(competition, data, _OBFUSCATED_DESCRIPTION)
    return data.read(asset_key(competition, _OBFUSCATED_DESCRIPTION))


def require_obfuscated(competition: Competition, data: Store) -> None:
    """Refuse, with the cure, unless the obfuscated texts are at hand. It reads two small files."""
    obfuscated_description(competition, data)
    if _OBFUSCATED_INSTRUCTIONS in _wanted(competition):
        _require_kept(competition, data, _OBFUSCATED_INSTRUCTIONS)


def _require_kept(competition: Competition, data: Store, name: str) -> None:
    if not _is_kept(data, asset_key(competition, name), _wanted(competition)[name]):
        raise NotPrepared(
            f"--obfuscate needs the {name} of {competition.id}, which is missing or changed in {data}; "
            f"run `{prepare_command(competition, data)}` when online, or with --assets."
        )


def assets_source(given: str | None) -> str | None:
    """A URL, an absolute path, or None for GitHub."""
    source = given or os.environ.get("MLEBENCH_RAY_ASSETS")
    return Store(source).url if source else None


def check_assets_source(given: str | None) -> None:
    source = assets_source(given)
    if source and Store(source).is_local and not Path(source).is_dir():
        raise UsageError(f"--assets {source} is not a folder; give a copy of the reference's repository.")


def complete_assets(
    competition: Competition, data: Store, prepared: Store, manifest: DataManifest, source: str | None
) -> tuple[DataManifest, list[str]]:
    """Fetch what is missing, the description into `prepared`. Gives the new manifest, and warnings."""
    has_description = manifest.has_description and prepared.exists(DESCRIPTION)
    if (own := competition.folder / _DESCRIPTION_NAME).is_file():
        write_description(prepared, read_text(own).encode())
        has_description = True

    missing: dict[str, list[str]] = {}
    for name, sha256 in _wanted(competition).items():
        is_description = name == _DESCRIPTION_NAME
        if has_description if is_description else _is_kept(data, asset_key(competition, name), sha256):
            continue
        try:
            content = fetch_asset(competition, name, sha256, source)
        except Unavailable as cause:
            missing.setdefault(str(cause), []).append(name)
            continue
        if is_description:
            write_description(prepared, content)
            has_description = True
        else:
            data.write(asset_key(competition, name), content)

    if not has_description:
        write_description(prepared, _summary(competition).encode())
    update = {"has_description": has_description, "has_leaderboard": has_leaderboard(competition, data)}
    return manifest.model_copy(update=update), [_warning(cause, names) for cause, names in missing.items()]


def _wanted(competition: Competition) -> dict[str, str]:
    pinned = competition.checksums.assets
    wanted = pinned | INSTRUCTIONS if pinned else {}
    return {name: sha256 for name, sha256 in wanted.items() if not (competition.folder / name).is_file()}


def _is_kept(data: Store, key: str, sha256: str) -> bool:
    try:
        return hashlib.sha256(data.read(key)).hexdigest() == sha256
    except FileNotFoundError:
        return False


def fetch_asset(competition: Competition, name: str, sha256: str, source: str | None) -> bytes:
    """From `source` (the value of --assets), else from GitHub. Raises `Unavailable`."""
    path = f"environment/{name}" if name in INSTRUCTIONS else f"mlebench/competitions/{competition.id}/{name}"
    base = assets_source(source) or (GITHUB_LFS_FILES if path.endswith(".csv") else GITHUB_FILES)
    content = _read(base, path)
    if len(content) > MAX_ASSET_BYTES:
        raise Unavailable(f"the file in {base} is over the limit of {format_size(MAX_ASSET_BYTES)}")
    if content.startswith(_LFS_POINTER):
        raise Unavailable(f"{base} holds only a Git LFS pointer, which `git lfs pull` replaces")
    if hashlib.sha256(content).hexdigest() != sha256:
        raise Unavailable(f"the SHA-256 in {base} is not the pinned one")
    return content


def _read(base: str, path: str) -> bytes:
    """Stops soon after the limit."""
    until, cause = _unreachable.get(base, (0.0, ""))
    if time.monotonic() < until:
        raise Unavailable(cause)
    try:
        if base.startswith(("http://", "https://")):
            return _get(f"{base}/{path}")
        return Store(base).read(path, 0, MAX_ASSET_BYTES + 1)
    except FileNotFoundError as error:
        raise Unavailable(f"not found in {base}") from error
    except StoreFault as error:
        raise Unavailable(f"{base} cannot be read") from error
    except OSError as error:
        _unreachable[base] = (time.monotonic() + GIVE_UP_FOR_S, cause := f"{base} does not answer")
        raise Unavailable(cause) from error


def _get(url: str) -> bytes:
    import requests
    from requests.adapters import HTTPAdapter, Retry

    retry = Retry(
        total=2,
        connect=0,
        read=0,
        backoff_factor=0.5,
        status_forcelist=(429, 500, 502, 503, 504),
        respect_retry_after_header=False,
    )
    with requests.Session() as session:
        session.mount(url, HTTPAdapter(max_retries=retry))
        with session.get(url, timeout=TIMEOUT_S, stream=True) as reply:
            if reply.status_code == requests.codes.not_found:
                raise FileNotFoundError(url)
            reply.raise_for_status()
            content = bytearray()
            for block in reply.iter_content(MIB):
                content += block
                if len(content) > MAX_ASSET_BYTES:
                    break
            return bytes(content)


def write_description(prepared: Store, content: bytes) -> None:
    with contextlib.suppress(FileNotFoundError):
        if prepared.read(DESCRIPTION) == content:
            return
    prepared.write(DESCRIPTION, content)
    if prepared.is_local:
        Path(prepared.locate(DESCRIPTION)).chmod(0o644)


def _summary(competition: Competition) -> str:
    direction = "lower" if competition.is_lower_better else "higher"
    paragraphs = [
        f"# {competition.name}",
        competition.summary.strip(),
        f"Submissions are scored by {competition.metric}; {direction} is better. "
        "The sample submission shows their format.",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _warning(cause: str, names: list[str]) -> str:
    consequences = " and ".join(_CONSEQUENCES[name] for name in names if name in _CONSEQUENCES)
    return (
        f"could not fetch {', '.join(names)} ({cause}){f', so {consequences}' if consequences else ''}; "
        "run prepare again when online, or with --assets."
    )
