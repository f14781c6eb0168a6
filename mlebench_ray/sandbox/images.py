"""An agent's container image, built or pulled once on each node and named after its content."""

import re
import shutil
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from mlebench_ray.catalog.agents import Agent
from mlebench_ray.documents import read_text
from mlebench_ray.errors import UsageError
from mlebench_ray.locations import bundled, node_folder
from mlebench_ray.sandbox.building import content_key, run_step, sole_builder
from mlebench_ray.sandbox.engine import Engine, find_engine
from mlebench_ray.sandbox.environments import dependency_options, requirements_file
from mlebench_ray.sandbox.isolation import HOME
from mlebench_ray.sandbox.protocol import Image

BASE = "mlebench-env"
BUILD_ARGUMENTS = {f"{name.upper()}_DIR": HOME / name for name in ("submission", "logs", "code", "agent")}
_BASE_DOCKERFILE = Path(__file__).parent / "base_image" / "Dockerfile"
_MENTION_OF_BASE = re.compile(
    rf"^(\s*(?i:FROM|ARG)\s(?:.*[\s=\"'])?){BASE}(?::latest)?(?![\w:./-])", re.MULTILINE
)
_HOPELESS = re.compile(
    r"dockerfile parse error|unknown instruction|manifest unknown|repository does not exist"
    r"|invalid reference format|ResolutionImpossible",
    re.IGNORECASE,
)
_REQUIREMENTS = ".mlebench-ray-requirements.txt"
_WITH_REQUIREMENTS = """\
FROM {parent}
USER root
COPY . /opt/mlebench/source
RUN cd /opt/mlebench/source && python3 -m pip install --no-cache-dir {options} -r {listed}
"""


def check_fits_container(agent: Agent) -> None:
    if agent.tools or agent.python:
        raise UsageError(
            f"Agent {agent.name} declares `tools` or `python`, which a container cannot take; "
            "install them in its Dockerfile, or pass --sandbox bubblewrap."
        )


def ensure_image(agent: Agent, stop: threading.Event) -> Image:
    check_fits_container(agent)
    builder = _Builder(find_engine(), stop)
    if agent.dockerfile:
        name = builder.from_dockerfile(agent.folder, agent.dockerfile)
    elif agent.image in (None, BASE, f"{BASE}:latest"):
        name = builder.base()
    else:
        name = builder.pulled(str(agent.image))
    if agent.requirements:
        name = builder.with_requirements(name, agent)
    return Image(name, holds_agent=bool(agent.dockerfile))


class _Builder:
    def __init__(self, engine: Engine, stop: threading.Event) -> None:
        self._engine = engine
        self._stop = stop

    def base(self) -> str:
        files = {"standard.txt": read_text(bundled("agents") / "environments" / "standard.txt")}
        return self._built(BASE, _BASE_DOCKERFILE.read_text(), None, files)

    def from_dockerfile(self, folder: Path, dockerfile: str) -> str:
        # A tag of our own, so that an mlebench-env:latest of the user's is neither used nor replaced.
        text = _MENTION_OF_BASE.sub(lambda match: match[1] + self.base(), read_text(folder / dockerfile))
        return self._built("mlebench-ray-agent", text, folder, {})

    def with_requirements(self, parent: str, agent: Agent) -> str:
        options = " ".join(dependency_options(agent.requirements))
        text = _WITH_REQUIREMENTS.format(parent=parent, options=options, listed=_REQUIREMENTS)
        files = {_REQUIREMENTS: requirements_file(agent.requirements)}
        return self._built(
            "mlebench-ray-agent", f"# {self._engine.image_id(parent)}\n{text}", agent.folder, files
        )

    def pulled(self, name: str) -> str:
        return self._once(name, lambda: self._step(name, "pull", name))

    def _built(self, repository: str, dockerfile: str, folder: Path | None, files: dict[str, str]) -> str:
        name = f"{repository}:{content_key([dockerfile, files], folder)}"

        def build() -> None:
            with tempfile.TemporaryDirectory(dir=node_folder("images")) as scratch:
                context = Path(scratch, "context")
                if folder:
                    shutil.copytree(folder, context)
                context.mkdir(exist_ok=True)
                for file, text in files.items():
                    (context / file).write_text(text)
                Path(scratch, "Dockerfile").write_text(dockerfile)
                arguments = [f"--build-arg={key}={value}" for key, value in BUILD_ARGUMENTS.items()]
                self._step(
                    name, "build", "--tag", name, "--file", f"{scratch}/Dockerfile", *arguments, context
                )

        return self._once(name, build)

    def _once(self, name: str, make: Callable[[], None]) -> str:
        """An engine tags an image only when it is whole."""
        if not self._engine.image_id(name):
            with sole_builder(node_folder("images") / f"{content_key(name)}.lock", self._stop):
                if not self._engine.image_id(name):
                    make()
        return name

    def _step(self, name: str, *arguments: str | Path) -> None:
        run_step(f"the image {name}", [self._engine.program, *arguments], self._stop, hopeless=_HOPELESS)
