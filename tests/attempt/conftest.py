import pytest

from tests.attempt.helpers import Trial


@pytest.fixture
def trial(tmp_path):
    return Trial(tmp_path)
