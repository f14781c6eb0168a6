"""Ids name a sweep's files, so a stored configuration keeps its own. Only ever add to `ids.json`."""

import json
from pathlib import Path

import pytest

from mlebench_ray.plan.configuration import Attempt, Configuration

STORED = json.loads(Path(__file__).with_name("ids.json").read_text("utf-8"))


@pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored["config_id"])
def test_a_stored_configuration_and_its_attempts_keep_their_ids(stored):
    configuration = Configuration.model_validate(stored["configuration"])
    assert configuration.id == stored["config_id"]
    for each in stored["attempts"]:
        assert Attempt(configuration, each["competition_id"], each["seed"]).id == each["attempt_id"]
