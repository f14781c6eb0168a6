"""Times staging from a bucket against plain S3 clients, all on one local SeaweedFS server.

    python -m benchmarks.staging [--small-files N]

The plain clients are boto3, s3fs and pyarrow, and rclone and s5cmd where they are on PATH. They check no
checksum of ours and fetch one object for each file. That is slow for small files, so they get a sample
of those and are compared by speed. Each figure is the median of several rounds, each in a shuffled order.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow.fs
import s3fs

from mlebench_ray.catalog.competition import Competition, load_competition
from mlebench_ray.datasets.layout.inventory import DESCRIPTION, Inventory
from mlebench_ray.datasets.layout.manifest import MANIFEST, DataManifest
from mlebench_ray.datasets.layout.packs import PACK_BELOW_BYTES
from mlebench_ray.datasets.node_cache.staging import staged
from mlebench_ray.datasets.preparing.publish import publish_in_bucket
from mlebench_ray.store import Store
from mlebench_ray.units import KIB, MIB
from tests.s3 import S3Server, running_s3

PLAIN_SAMPLE = 1000
PLAIN_THREADS = 8

Client = Callable[[str, Path], object]


def write_workload(competition: Competition, prepared: Path, count: int, size: int) -> Inventory:
    draw = random.Random(0)
    for folder in ("public/train", "private"):
        (prepared / folder).mkdir(parents=True)
    for number in range(count):
        (prepared / f"public/train/{number}.bin").write_bytes(draw.randbytes(size))
    for key in (competition.answers, DESCRIPTION):
        (prepared / key).write_text("unused")
    return Inventory(competition, Store(prepared))


def publish(inventory: Inventory, data: Store) -> None:
    folder = data / inventory.competition.id
    manifest = DataManifest.of(inventory, "official", verified=False)
    manifest = publish_in_bucket(inventory, manifest, folder, lambda progress: None, lambda: None)
    folder.write(MANIFEST, manifest.model_dump_json().encode())


def plain_clients(server: S3Server) -> dict[str, Client]:
    """Each fetches everything under `bucket/prefix` into a folder."""
    boto = server.client()
    arrow = pyarrow.fs.S3FileSystem(endpoint_override=server.direct_endpoint, region="us-east-1")

    def with_boto(path: str, into: Path) -> None:
        bucket, _, prefix = path.partition("/")
        pages = boto.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=f"{prefix}/")
        keys = [item["Key"] for page in pages for item in page["Contents"]]
        with ThreadPoolExecutor(PLAIN_THREADS) as pool:
            list(pool.map(lambda key: boto.download_file(bucket, key, str(into / Path(key).name)), keys))

    def with_rclone(path: str, into: Path) -> None:
        flags = ["--s3-provider=Other", "--s3-env-auth", f"--s3-endpoint={server.direct_endpoint}"]
        flags += ["--ignore-checksum", "--config=/dev/null", f"--transfers={PLAIN_THREADS}"]
        subprocess.run(["rclone", "copy", *flags, f":s3:{path}", into], check=True, capture_output=True)

    def with_s5cmd(path: str, into: Path) -> None:
        command = ["s5cmd", f"--endpoint-url={server.direct_endpoint}", "cp", f"s3://{path}/*", f"{into}/"]
        subprocess.run(command, check=True, capture_output=True)

    clients: dict[str, Client] = {
        "boto3": with_boto,
        "s3fs": lambda path, into: s3fs.S3FileSystem().get(f"{path}/", str(into), recursive=True),
        "pyarrow": lambda path, into: pyarrow.fs.copy_files(path, str(into), source_filesystem=arrow),
    }
    programs = {"rclone": with_rclone, "s5cmd": with_s5cmd}
    return clients | {name: client for name, client in programs.items() if shutil.which(name)}


def stage(competition: Competition, data: Store, into: Path) -> None:
    os.environ["MLEBENCH_RAY_NODE_DIR"] = str(into)
    with staged(competition, data):
        pass


def speed(fetch: Callable[[Path], object], into: Path) -> float:
    """MiB/s of what has arrived."""
    into.mkdir()
    started = time.perf_counter()
    fetch(into)
    seconds = time.perf_counter() - started
    arrived = sum(path.stat().st_size for path in into.rglob("*.bin"))
    shutil.rmtree(into)
    return arrived / MIB / seconds


def measure(server: S3Server, scratch: Path, count: int, size: int, rounds: int) -> None:
    competition = load_competition("practice-digits")  # lends its name
    data, plain = Store(server.new_url()), Store(server.new_url())
    publish(write_workload(competition, scratch / "prepared", count, size), data)
    if size >= PACK_BELOW_BYTES:  # the same objects for all, so that the server's cache favours none
        plain = data / f"{competition.id}/prepared/public/train"
    else:
        sample = sorted((scratch / "prepared/public/train").iterdir())[:PLAIN_SAMPLE]
        with ThreadPoolExecutor(PLAIN_THREADS) as pool:
            list(pool.map(lambda path: plain.upload(path, path.name), sample))
    shutil.rmtree(scratch / "prepared")
    os.sync()  # or the server's own writes reach the disk during the rounds

    path = plain.url.removeprefix("s3://")
    contenders = {name: partial(client, path) for name, client in plain_clients(server).items()}
    contenders["staging"] = partial(stage, competition, data)
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    order = random.Random(0)  # a client is slowed by what the one before it left to the kernel
    for _ in range(rounds):
        for name, fetch in order.sample(list(contenders.items()), len(contenders)):
            rates[name].append(speed(fetch, scratch / "fetched"))
    print(f"{count:,} files of {size // KIB:,} KiB, stored as {len(data.list())} objects")
    medians = {name: statistics.median(each) for name, each in rates.items()}
    for name, each in rates.items():
        print(f"  {name:8} {medians[name]:7.1f} MiB/s ({min(each):.1f} to {max(each):.1f})")
    ratio = medians.pop("staging") / max(medians.values())
    print(f"  staging / fastest plain client: {ratio:.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time staging against plain S3 clients.")
    parser.add_argument("--small-files", type=int, default=20_000, metavar="N")
    small_files = parser.parse_args().small_files
    with tempfile.TemporaryDirectory() as scratch:
        (storage := Path(scratch, "server")).mkdir()
        with running_s3(storage) as server:
            os.environ.update(server.environment, AWS_ENDPOINT_URL=server.direct_endpoint)
            measure(server, Path(scratch), 8, 64 * MIB, rounds=41)
            if small_files:
                measure(server, Path(scratch), small_files, 4 * KIB, rounds=3)


if __name__ == "__main__":
    main()
