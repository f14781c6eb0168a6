"""Reading a range of a stored file in blocks. For S3 this takes half the CPU that s3fs does."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

from mlebench_ray.store import Store
from mlebench_ray.units import MIB

# Small enough to be hashed and written while it is still in the processor's cache.
BLOCK_BYTES = MIB

_making_client = threading.Lock()


def read_blocks(store: Store, key: str, start: int, end: int) -> Iterator[bytes]:
    """What the direct way fails to deliver comes from `store.read`, with its patience and its errors."""
    if _is_plain_s3(store):
        bucket, _, path = store.locate(key).removeprefix("s3://").partition("/")
        with contextlib.suppress(Exception):
            with _making_client:
                client = _client(os.environ.get("AWS_ENDPOINT_URL"))
            reply = client.get_object(Bucket=bucket, Key=path, Range=f"bytes={start}-{end - 1}")
            with contextlib.closing(reply["Body"]) as body:
                for block in body.iter_chunks(BLOCK_BYTES):
                    start += len(block)
                    yield block
    if start < end:
        yield store.read(key, start, end)


def _is_plain_s3(store: Store) -> bool:
    """With fsspec's own settings, such as another endpoint, only s3fs knows where the bucket is."""
    from fsspec.config import conf

    return store.url.startswith("s3://") and not conf.keys() & {"s3", "s3a"}


@functools.cache
def _client(endpoint: str | None) -> Any:
    """boto3 finds `endpoint` by itself; it is here so that another endpoint gets another client."""
    import boto3
    from botocore.config import Config

    config = Config(retries={"total_max_attempts": 2}, max_pool_connections=32, read_timeout=30)
    return boto3.Session().client("s3", config=config)
