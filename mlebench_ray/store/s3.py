"""How s3fs is set up, for AWS and for other servers."""

import base64
import functools
import hashlib
import os
from typing import Any

SCHEMES = ("s3://", "s3a://")
ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")

# Few tries below us, or they and not a store's `retry_s` would decide how long an outage takes to report.
TRIES = 2


def is_self_hosted() -> bool:
    return any(os.environ.get(name) for name in ENDPOINT_VARIABLES)


def options() -> dict[str, Any]:
    """Made anew each time: botocore edits `retries`, and fsspec builds a new client for changed options."""
    from fsspec.config import conf

    config = {"retries": {"total_max_attempts": TRIES}, "max_pool_connections": 64, "read_timeout": 30}
    if not is_self_hosted():
        return {"config_kwargs": config}
    # `_add_md5` takes the place of botocore's CRC, since a server may refuse two checksums.
    config["request_checksum_calculation"] = "when_required"
    return {"config_kwargs": config, "session": _session_with_md5(conf.get("s3", {}).get("profile"))}


@functools.cache
def _session_with_md5(profile: str | None) -> Any:
    from aiobotocore.session import AioSession

    session = AioSession(profile=profile)
    for operation in ("PutObject", "UploadPart"):
        session.register(f"provide-client-params.s3.{operation}", _add_md5)
    return session


def _add_md5(params: dict[str, Any], **_: Any) -> None:
    """Without it, SeaweedFS stores an empty object when a writer dies between its headers and its body."""
    digest = hashlib.md5(params.get("Body", b""), usedforsecurity=False).digest()
    params["ContentMD5"] = base64.b64encode(digest).decode()
