import pytest

from mlebench_ray.catalog.agents import Agent
from mlebench_ray.errors import MlebenchError, NodeFault, SweepFault, UsageError
from mlebench_ray.launch.machine_checks import check_machine
from mlebench_ray.sandbox.backends.bubblewrap import BUBBLEWRAP
from mlebench_ray.sandbox.backends.process import ProcessBackend
from mlebench_ray.sandbox.choice import BACKENDS, check_privileges, choose_sandbox
from tests.attempt.helpers import Trial

OWN = Agent(name="own", folder=".")
WITH_IMAGE = Agent(name="own", folder=".", image="own:1")
HARMLESS = Agent(name="dummy", folder=".", runs_generated_code=False)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """An empty PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))
    BUBBLEWRAP.problem.cache_clear()
    yield tmp_path
    BUBBLEWRAP.problem.cache_clear()


def test_auto_takes_bubblewrap_where_it_works(in_bubblewrap):
    assert choose_sandbox("auto", OWN) == choose_sandbox("auto", HARMLESS) == "bubblewrap"
    assert choose_sandbox("process", OWN) == "process"


class NewBackend(ProcessBackend):
    name = "new"
    trouble = None

    def problem(self):
        return self.trouble


@pytest.fixture
def new_backend(monkeypatch):
    monkeypatch.setitem(BACKENDS, "new", NewBackend())
    return BACKENDS["new"]


def test_a_new_back_end_is_used_or_refused_and_never_replaced(new_backend, tmp_path):
    assert choose_sandbox("new", OWN) == "new"
    assert Trial(tmp_path, "new").output("echo $HOME") != "/home\n"
    new_backend.trouble = "It is not installed; install it"
    with pytest.raises(MlebenchError, match="It is not installed; install it, or pass --sandbox"):
        choose_sandbox("new", OWN)


def test_auto_gives_generated_code_only_to_a_back_end_that_isolates(new_backend, programs):
    with pytest.raises(MlebenchError, match="apt-get install bubblewrap"):
        choose_sandbox("auto", OWN)
    new_backend.isolates = True
    assert choose_sandbox("auto", OWN) == choose_sandbox("auto", HARMLESS) == "new"


def test_bad_requests_are_refused():
    with pytest.raises(UsageError, match="auto, bubblewrap"):
        choose_sandbox("jail", OWN)
    with pytest.raises(MlebenchError, match=r"MLEBENCH_RAY_ENGINE names .* --sandbox bubblewrap"):
        choose_sandbox("auto", WITH_IMAGE)


def test_auto_takes_a_container_for_an_image_and_where_bubblewrap_is_missing(unstarted, monkeypatch):
    assert choose_sandbox("auto", WITH_IMAGE) == "container"
    monkeypatch.setattr(type(BUBBLEWRAP), "problem", lambda _: "none here")
    assert (choose_sandbox("auto", OWN), choose_sandbox("auto", HARMLESS)) == ("container", "process")


def test_a_privileged_container_needs_the_flag(tmp_path):
    agent = WITH_IMAGE.model_copy(update={"privileged": True})
    check_privileges(agent, "auto", allowed=True)
    check_privileges(agent, "bubblewrap", allowed=False)
    with pytest.raises(UsageError, match="--allow-privileged"):
        check_privileges(agent, "auto", allowed=False)
    with pytest.raises(SweepFault, match="--allow-privileged"):
        Trial(tmp_path, "container").run("true", agent={"privileged": True})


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
    trial = Trial(programs, "process")
    trial.sandbox = "bubblewrap"  # asked for from the start, it would skip this test
    with pytest.raises(NodeFault, match="uid map"):
        trial.run("exit 1")


def test_doctor_does_not_vouch_for_an_engine_that_merely_answers(programs, monkeypatch):
    (programs / "docker").write_text("#!/bin/sh\necho {}")
    (programs / "docker").chmod(0o755)
    monkeypatch.setenv("MLEBENCH_RAY_ENGINE", "docker")
    found = check_machine("here", None, None)[0]
    assert (found.check, found.level) == ("sandbox", "warning")
    assert "no container was tried, and bubblewrap is not installed" in found.detail
