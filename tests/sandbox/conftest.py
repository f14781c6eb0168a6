import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from mlebench_ray.errors import NodeFault
from mlebench_ray.sandbox.backends.container.engine import VARIABLE, find_engine
from mlebench_ray.sandbox.choice import BACKENDS
from mlebench_ray.sandbox.protocol import Image, SandboxSpec
from mlebench_ray.units import GIB
from tests.attempt.helpers import Trial
from tests.sandbox.engines import NAMED_ENGINE, PROGRAMS, private_podman, write_root


class BackendTrial(Trial):
    def __init__(self, folder, sandbox, image=None):
        super().__init__(folder, sandbox)
        self.image = image

    def request(self, script, *, agent=None, **settings):
        return super().request(script, agent={"image": self.image, **(agent or {})}, **settings)

    def another(self, name):
        return BackendTrial(self.folder / name, self.sandbox, self.image)

    def spec(self, log, **settings):
        """For a test that drives the back end itself."""
        folders = {name: self.folder / name for name in ("home", "tmp", "private")}
        for folder in folders.values():
            folder.mkdir(exist_ok=True)
        defaults = {"cores": sorted(os.sched_getaffinity(0)), "memory_bytes": GIB}
        defaults["image"] = self.image and Image(self.image)
        return SandboxSpec(**folders, data=self.data, output_fd=log.fileno(), **defaults | settings)


@pytest.fixture
def log(tmp_path):
    with (tmp_path / "log").open("w") as file:
        yield file


@pytest.fixture
def trial_on(request, tmp_path, monkeypatch):
    """Skips where the back end cannot run."""

    def make(backend):
        if not BACKENDS[backend].runs_images:
            return BackendTrial(tmp_path, backend)
        engine, image = request.getfixturevalue("working_engine")
        monkeypatch.setenv(VARIABLE, engine.program)
        return BackendTrial(tmp_path, backend, image)

    return make


@pytest.fixture(params=list(BACKENDS))
def trial(request, trial_on):
    return trial_on(request.param)


@pytest.fixture(params=[name for name, backend in BACKENDS.items() if backend.isolates])
def isolated(request, trial_on):
    return trial_on(request.param)


@pytest.fixture
def in_bubblewrap(trial_on):
    return trial_on("bubblewrap")


@pytest.fixture
def unstarted(podman, tiny_image, tmp_path, monkeypatch):
    """A trial on Podman that goes as far as creating containers, which works even where none can run."""
    monkeypatch.setenv(VARIABLE, podman.program)
    return BackendTrial(tmp_path, "container", tiny_image)


def engine_at(program):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(VARIABLE, str(program))
        try:
            return find_engine()
        except NodeFault as fault:
            pytest.skip(f"no container engine works here: {fault}")


@pytest.fixture(scope="session")
def podman():
    if not shutil.which("podman"):
        pytest.skip(f"no container engine: install Podman, or set {VARIABLE}=docker to test on your Docker")
    # Podman refuses a long path for its state.
    with tempfile.TemporaryDirectory(prefix="podman-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield engine_at(private_podman(Path(folder)))


@pytest.fixture(scope="session")
def tiny_image(podman, tmp_path_factory):
    try:
        podman.call("import", write_root(tmp_path_factory.mktemp("tiny") / "root.tar", ["true"]), "tiny")
    except NodeFault as fault:
        pytest.skip(f"the container engine cannot store images here: {fault}")
    return "localhost/tiny"


@pytest.fixture(scope="session")
def working_engine(request, tmp_path_factory):
    """The engine that the user named, or else Podman if it can run a container; and an image for agents."""
    engine = engine_at(NAMED_ENGINE) if NAMED_ENGINE else request.getfixturevalue("podman")
    if not NAMED_ENGINE:
        try:
            tiny = request.getfixturevalue("tiny_image")
            engine.call("run", "--rm", "--pull=never", "--network=none", "--cgroups=disabled", tiny, "true")
        except NodeFault as fault:
            pytest.skip(f"the container engine cannot run containers here: {fault}")
    image = f"localhost/mlebench-ray-test:{uuid.uuid4().hex}"
    root = write_root(tmp_path_factory.mktemp("image") / "root.tar", PROGRAMS, with_python=True)
    engine.call("import", root, image)
    yield engine, image
    subprocess.run([engine.program, "rmi", "--force", image], capture_output=True)
