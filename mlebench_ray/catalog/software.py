"""The packages that an agent declares: requirements, a named machine-learning environment, and tools."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from mlebench_ray.documents import Declaration, read_text, suggestion
from mlebench_ray.locations import bundled

_PYTHON_VERSION = re.compile(r"3\.\d+(\.\d+)?")
_NPM_PACKAGE = re.compile(r"(@[\w.-]+/)?\w[\w.-]*(@\S+)?")


class Tools(BaseModel):
    """Programs with an environment of their own, so that their pins never clash with the agent's `python`."""

    model_config = ConfigDict(frozen=True)

    requirements: list[str] = []
    python: str | None = None
    npm: list[str] = []


def requirement_lines(text: str) -> list[str]:
    lines = text.replace("\\\n", " ").split("\n")
    return [bare for line in lines if (bare := re.sub(r"(^|\s)#.*", "", line).strip())]


def ml_requirements(name: str) -> list[str]:
    return requirement_lines(read_text(bundled("agents") / "environments" / f"{name}.txt"))


def _check_requirements(given: Any) -> str | list[str]:
    if all(isinstance(line, str) for line in (given if isinstance(given, list) else [given])):
        return given
    raise ValueError("give the name of a requirements file, or a list like [numpy, pandas>=2]")


def _check_python(given: Any) -> str:
    if isinstance(given, str) and _PYTHON_VERSION.fullmatch(given.strip()):
        return given.strip()
    raise ValueError('give a version in quotes, like "3.12"')  # YAML reads a bare 3.10 as 3.1


def _check_ml_environment(given: str) -> str:
    name = given.strip().lower()
    names = sorted(path.stem for path in (bundled("agents") / "environments").glob("*.txt"))
    if name not in names:
        raise ValueError(f"there is none called {given!r}; {suggestion(name, names)}")
    return name


def _check_npm_package(name: str) -> str:
    if not _NPM_PACKAGE.fullmatch(name):
        raise ValueError(f"{name!r} is not an npm package; write it like name@1.2.3")
    return name


Requirements = Annotated[Any, AfterValidator(_check_requirements)]
PythonVersion = Annotated[str, BeforeValidator(_check_python)]
MlEnvironment = Annotated[str, AfterValidator(_check_ml_environment)]


class ToolSettings(Declaration):
    """`tools` in `config.yaml`."""

    requirements: Requirements = []
    python: PythonVersion | None = None
    npm: list[Annotated[str, AfterValidator(_check_npm_package)]] = []
