import pytest

from mlebench_ray.attempt.prompt import shared_prompt
from mlebench_ray.sandbox.protocol import Gpu
from mlebench_ray.units import GIB
from tests.attempt.helpers import Trial


def test_an_agent_finds_the_rules_and_its_budget(tmp_path):
    trial = Trial(tmp_path, "process")
    prompt = trial.output('cat "$PROMPT_FILE"', instructions="Be {fair}.", step_limit=7, time_limit_s=5400)
    assert prompt.startswith("Be {fair}.\n")
    for told in ("Time: 1h30m", "Steps: at most 7", "1 CPU core, 1GiB of memory and no GPU", "Network: none"):
        assert told in prompt


@pytest.mark.parametrize(
    ("hosts", "told"), [((), "the internet but for competition sites"), (("pypi.org",), "only pypi.org")]
)
def test_only_real_gpus_and_open_hosts_are_promised(tmp_path, hosts, told):
    request = Trial(tmp_path).request("", memory_bytes=440 * GIB, network="public", allowed_hosts=hosts)
    gpus = [Gpu("0", "GPU-a", "A10"), Gpu("1", "GPU-b", "A10"), Gpu("2")]
    prompt = shared_prompt("Rules.", request, 500, 36, gpus)
    assert "36 CPU cores, 440GiB of memory and 2 x A10 GPU." in prompt
    assert f"Network: {told}" in prompt
