"""Downloads a file that a recipe needs and Kaggle does not have."""

from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry

from mlebench_ray.errors import MlebenchError
from mlebench_ray.units import GIB, MIB, format_size

MAX_FETCH_BYTES = GIB
TIMEOUT_S = 30
RETRIES = 3


def fetch(url: str, target: Path) -> None:
    retry = Retry(total=RETRIES, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=retry))
            with session.get(url, timeout=TIMEOUT_S, stream=True) as reply, target.open("wb") as file:
                if not reply.ok:
                    raise _failure(url, target, f"HTTP status {reply.status_code}")
                for block in reply.iter_content(MIB):
                    file.write(block)
                    if file.tell() > MAX_FETCH_BYTES:
                        raise _failure(url, target, f"it is over the limit of {format_size(MAX_FETCH_BYTES)}")
    except requests.RequestException as error:
        raise _failure(url, target, type(error).__name__) from error


def _failure(url: str, target: Path, cause: str) -> MlebenchError:
    return MlebenchError(
        f"Cannot fetch {url}: {cause}; retry, or add {target.name} to a zip given with --from."
    )
