import pytest

from mlebench_ray.catalog.agents import Agent
from mlebench_ray.errors import MlebenchError, NodeFault, UsageError
from mlebench_ray.sandbox.choice import bubblewrap_problem, choose_sandbox
from tests.attempt.helpers import Trial

OWN = Agent(name="own", folder=".")
HARMLESS = Agent(name="dummy", folder=".", runs_generated_code=False)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """An empty PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))
    bubblewrap_problem.cache_clear()
    yield tmp_path
    bubblewrap_problem.cache_clear()


def test_auto_takes_bubblewrap_where_it_works():
    assert choose_sandbox("auto", OWN) == choose_sandbox("auto", HARMLESS) == "bubblewrap"
    assert choose_sandbox("process", OWN) == "process"


def test_bad_requests_are_refused():
    with pytest.raises(UsageError, match="auto, bubblewrap"):
        choose_sandbox("jail", OWN)
    with pytest.raises(MlebenchError, match="container"):
        choose_sandbox("auto", Agent(name="own", folder=".", image="own:1"))


def test_without_bubblewrap_only_harmless_agents_fall_to_process(programs):
    assert choose_sandbox("auto", HARMLESS) == "process"
    for requested, agent in (("auto", OWN), ("bubblewrap", HARMLESS)):
        with pytest.raises(MlebenchError, match="apt-get install bubblewrap"):
            choose_sandbox(requested, agent)


def test_a_bubblewrap_that_is_refused_namespaces_is_found_out(programs):
    (programs / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    )
    (programs / "bwrap").chmod(0o755)
    with pytest.raises(MlebenchError, match=r"uid map: Permission denied.*namespaces"):
        choose_sandbox("auto", OWN)
    with pytest.raises(NodeFault, match="uid map"):
        Trial(programs).run("exit 1")
