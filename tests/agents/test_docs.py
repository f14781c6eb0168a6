"""What docs/agents.md shows and promises, done as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from mlebench_ray.catalog.software import ml_requirements
from tests.agents.scripted import SAMPLE_SCORE, wine_solution
from tests.attempt.helpers import Trial
from tests.gateway.provider import Provider
from tests.sandbox.test_environments import wheel

pytestmark = [pytest.mark.agents, pytest.mark.timeout(1800), pytest.mark.usefixtures("kept_environments")]

PAGE = Path(__file__).resolve().parents[2] / "docs" / "agents.md"


@pytest.mark.parametrize("name", ["forest", "oneshot"])
def test_an_empty_folder_becomes_a_graded_result(tmp_path, name):
    (block,) = re.findall(rf"^```sh\n(mkdir {name}\n.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)
    reply = f"```python\n{wine_solution('/home/data', '/home/submission/submission.csv')}```"
    with Provider([reply]) as provider:
        path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        environment = os.environ | provider.environment | path
        subprocess.run(["bash", "-ec", block], cwd=tmp_path, env=environment, check=True)
    (row,) = pd.read_parquet(tmp_path / "runs" / name / "attempts").to_dict("records")
    assert (row["status"], row["score"] < SAMPLE_SCORE / 3) == ("completed", True)


def test_pip_installs_over_the_light_environment(tmp_path):
    trial = Trial(tmp_path)
    wheel(trial.agent / "wheels", "tqdm", "99.0", requires=["numpy"])
    script = (
        "pip install --quiet --no-index agent/wheels/*.whl\ntqdm\npython -c 'import numpy, tqdm; tqdm.main()'"
    )
    output = trial.output(script, agent={"requirements": ml_requirements("light")})
    assert output.splitlines()[-2:] == ["tqdm 99.0", "tqdm 99.0"]
