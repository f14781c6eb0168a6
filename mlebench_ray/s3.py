"""How s3fs is set up, for AWS and for other servers."""

import base64
import hashlib
import os
from datetime import datetime
from typing import Any

SCHEMES = ("s3://", "s3a://")
ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")

# Few retries below us, or they and not a store's patience would decide how long an outage takes to report.
_CONFIG = {"retries": {"total_max_attempts": 2}, "max_pool_connections": 64, "read_timeout": 30}
_TRIES = 2


def is_self_hosted() -> bool:
    return any(os.environ.get(name) for name in ENDPOINT_VARIABLES)


def client_config() -> dict[str, Any]:
    # `_add_md5` takes the place of botocore's CRC, since a server may refuse two checksums.
    return _CONFIG | ({"request_checksum_calculation": "when_required"} if is_self_hosted() else {})


def adjust(fs: Any) -> None:
    """For a file system that was made with `client_config` and has sent nothing yet."""
    fs.retries = _TRIES
    fs.session = fs.session or _session(fs.kwargs)


def _session(settings: dict[str, Any]) -> Any:
    from aiobotocore.session import AioSession

    session = AioSession(**settings)
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_parse_date)
    if is_self_hosted():
        for operation in ("PutObject", "UploadPart"):
            session.register(f"provide-client-params.s3.{operation}", _add_md5)
    return session


def _parse_date(text: str) -> datetime:
    """botocore's own parser takes over half the time of a listing."""
    try:
        return datetime.fromisoformat(text)
    except (TypeError, ValueError):  # headers have HTTP's form
        from botocore.utils import parse_timestamp

        return parse_timestamp(text)


def _add_md5(params: dict[str, Any], **_: Any) -> None:
    """Without it, SeaweedFS stores an empty object when a writer dies between its headers and its body."""
    digest = hashlib.md5(params.get("Body", b""), usedforsecurity=False).digest()
    params["ContentMD5"] = base64.b64encode(digest).decode()
