"""How s3fs is set up, for AWS and for other servers."""

import base64
import hashlib
import os
from datetime import datetime
from typing import Any
from xml.etree import ElementTree

SCHEMES = ("s3://", "s3a://")
ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")

# Few retries below us, or they and not a store's patience would decide how long an outage takes to report.
_TRIES = 2
_LISTED_FIELDS = ("Key", "Size", "ETag", "LastModified")


def is_self_hosted() -> bool:
    return any(os.environ.get(name) for name in ENDPOINT_VARIABLES)


def client_config() -> dict[str, Any]:
    """Made anew each time: botocore edits `retries`, and fsspec builds a new client for changed options."""
    config = {"retries": {"total_max_attempts": _TRIES}, "max_pool_connections": 64, "read_timeout": 30}
    # `_add_md5` takes the place of botocore's CRC, since a server may refuse two checksums.
    return config | ({"request_checksum_calculation": "when_required"} if is_self_hosted() else {})


def adjust(fs: Any) -> None:
    """For a file system that was made with `client_config` and has sent nothing yet."""
    fs.retries = _TRIES
    fs.session = fs.session or _session(fs.kwargs)


def find(fs: Any, folder: str) -> dict[str, dict[str, Any]]:
    """The objects of `fs.find(folder, detail=True)`, without its slow work on a tree of folders."""
    bucket, key, _ = fs.split_path(folder.rstrip("/"))
    request = {"Bucket": bucket, "Prefix": f"{key}/" if key else ""}
    found = {}
    while True:
        page = fs.call_s3("list_objects_v2", **request)
        for each in page.get("Contents", []):
            found[f"{bucket}/{each['Key']}"] = each | {"type": "file", "size": each["Size"]}
        if not page.get("IsTruncated"):
            return found
        request["ContinuationToken"] = page["NextContinuationToken"]


def _session(settings: dict[str, Any]) -> Any:
    from aiobotocore.session import AioSession

    session = AioSession(**settings)
    # The `*` puts it before botocore's check for errors, which would parse the whole page too.
    session.register("before-parse.*.ListObjectsV2", _parse_objects)
    if is_self_hosted():
        for operation in ("PutObject", "UploadPart"):
            session.register(f"provide-client-params.s3.{operation}", _add_md5)
    return session


def _parse_objects(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any) -> None:
    """Reads a page's objects, which botocore is slow at, and leaves it the rest or any odd page."""
    try:
        page = ElementTree.fromstring(response_dict["body"])
        namespace = page.tag.removesuffix("ListBucketResult")
        columns = ([field.text or "" for field in page.iter(namespace + name)] for name in _LISTED_FIELDS)
        objects = [
            {"Key": key, "Size": int(size), "ETag": etag, "LastModified": datetime.fromisoformat(modified)}
            for key, size, etag, modified in zip(*columns, strict=True)
        ]
    except (ElementTree.ParseError, ValueError):
        return
    contents = f"{namespace}Contents"
    if objects and len(objects) == len(page.findall(contents)):
        page[:] = [element for element in page if element.tag != contents]
        response_dict["body"] = ElementTree.tostring(page)
        customized_response_dict["Contents"] = objects


def _add_md5(params: dict[str, Any], **_: Any) -> None:
    """Without it, SeaweedFS stores an empty object when a writer dies between its headers and its body."""
    digest = hashlib.md5(params.get("Body", b""), usedforsecurity=False).digest()
    params["ContentMD5"] = base64.b64encode(digest).decode()
