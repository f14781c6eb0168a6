import pytest

from mlebench_ray.sandbox.choice import BACKENDS
from tests.attempt.helpers import Trial


@pytest.fixture(params=[n for n in BACKENDS if n != "container"])
def trial(request, tmp_path):
    return Trial(tmp_path, request.param)


@pytest.fixture(params=[name for name in BACKENDS if name == "bubblewrap"])
def isolated(request, tmp_path):
    return Trial(tmp_path, request.param)
