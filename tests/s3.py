"""A real S3 server for tests and benchmarks: SeaweedFS on loopback, behind a relay that can be cut.

Import the fixtures into a test module or a conftest: `from tests.s3 import bucket, s3`. A process
started after `s3` inherits the variables that lead to the server; `s3.environment` holds them too.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import threading
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

START_TIMEOUT_S = 180
KEYS = {"AWS_ACCESS_KEY_ID": "test-key", "AWS_SECRET_ACCESS_KEY": "test-secret"}
REQUEST_STARTS = (b"GET /", b"PUT /", b"HEAD /", b"POST /", b"DELETE /")


class Relay:
    """Passes TCP on to a port and counts HTTP requests. While down, it closes every connection."""

    def __init__(self, target_port):
        self.requests = 0
        self.drops_bodies = False  # as if every writer died after the headers of its PUT
        self._target = ("127.0.0.1", target_port)
        self._is_up = True
        self._open = set()
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def down(self):
        with self._lock:
            self._is_up = False
            for connection in self._open:
                _shut(connection)

    def up(self):
        self._is_up = True

    def close(self):
        self.down()
        _shut(self._listener)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(self._target) as server:
            with self._lock:
                if not self._is_up:
                    return
                self._open |= {client, server}
            replies = threading.Thread(target=self._pump, args=(server, client, ()), daemon=True)
            replies.start()
            self._pump(client, server, REQUEST_STARTS)
            replies.join()
            with self._lock:
                self._open -= {client, server}

    def _pump(self, source, sink, counted):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while block := source.recv(1 << 20):
                with self._lock:
                    self.requests += block.startswith(counted)
                sink.sendall(block)
                if self.drops_bodies and block.startswith(b"PUT /"):
                    source.recv(1)  # sent only once the server has asked for the body
                    break
        _shut(source)
        _shut(sink)


@dataclass(frozen=True)
class S3Server:
    direct_endpoint: str  # past the relay, so it answers during an outage too
    relay: Relay

    @property
    def environment(self):
        return KEYS | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.relay.port}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self):
        import boto3
        from botocore.config import Config

        return boto3.client(
            "s3",
            endpoint_url=self.direct_endpoint,
            aws_access_key_id=KEYS["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=KEYS["AWS_SECRET_ACCESS_KEY"],
            region_name="us-east-1",
            config=Config(retries={"total_max_attempts": 1}, max_pool_connections=64),
        )

    def new_url(self):
        """An empty folder, like `s3://tests/3f2a...`. A new bucket would cost the server more volumes."""
        return f"s3://tests/{uuid.uuid4().hex[:12]}"

    @contextlib.contextmanager
    def outage(self):
        self.relay.down()
        try:
            yield
        finally:
            self.relay.up()


@contextlib.contextmanager
def running_s3(folder: Path):
    """SeaweedFS with its files in `folder`, and a bucket `tests` that takes writes."""
    weed = os.environ.get("WEED") or shutil.which("weed")
    if not weed:
        raise RuntimeError("SeaweedFS is missing: put `weed` on PATH, or its path in WEED.")
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=100"]
    command += ["-volume.minFreeSpace=0", "-s3.port.iceberg=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    with (folder / "weed.log").open("wb") as log:
        process = subprocess.Popen(command, env=os.environ | KEYS, cwd=folder, stdout=log, stderr=log)
    server = S3Server(f"http://127.0.0.1:{ports['s3.port']}", Relay(ports["s3.port"]))
    try:
        _await_first_write(server, process, folder / "weed.log")
        yield server
    finally:
        server.relay.close()
        process.kill()
        process.wait()
        for port in ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink(missing_ok=True)


# pytest makes a fixture anew for each module that imports it, and s3fs keeps its first endpoint.
_shared = []


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """The server, with this process's environment pointing at it."""
    if _shared:
        yield _shared[0]
        return
    with running_s3(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
            patch.delenv(name, raising=False)
        for name, value in server.environment.items():
            patch.setenv(name, value)
        _shared.append(server)
        yield server
        _shared.clear()


@pytest.fixture
def bucket(s3):
    """The URL of an empty folder on the server."""
    yield s3.new_url()
    s3.relay.up()


def _await_first_write(server, process, log):
    from botocore.exceptions import BotoCoreError, ClientError

    client, deadline = server.client(), time.monotonic() + START_TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket="tests")
        with contextlib.suppress(BotoCoreError, ClientError):
            client.put_object(Bucket="tests", Key="ready", Body=b"ready" * 1000)
            return
        time.sleep(0.3)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def _shut(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
