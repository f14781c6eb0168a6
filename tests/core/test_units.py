import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_ray.errors import UsageError
from mlebench_ray.units import GIB, MIB, format_duration, format_size, parse_duration, parse_size


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("90s", 90),
        ("30m", 1800),
        (" 24 H ", 86400),
        ("1h 30m", 5400),
        ("1.5d", 129600),
        (".5s", 0.5),
        (45, 45),
    ],
)
def test_durations(written, seconds):
    assert parse_duration(written) == seconds


@pytest.mark.parametrize(
    "written",
    ["", "0", "0h0m", "-5s", "1h30", "500ms", "1,5h", "1 5m", "1:30", "inf", "nan", True, "9" * 400],
)
def test_what_is_no_duration_is_refused(written):
    with pytest.raises(UsageError, match="like 90s"):
        parse_duration(written)


@pytest.mark.parametrize(
    ("written", "size"),
    [("512M", 512 * MIB), ("16GB", 16 * GIB), ("16 GiB", 16 * GIB), ("1.5gi", 1536 * MIB), (100, 100)],
)
def test_sizes(written, size):
    assert parse_size(written) == size


@pytest.mark.parametrize("written", ["", "0G", "-1G", "0.1", "G", "1X", "1,5G", "1 5G", "1ib", "9" * 400])
def test_what_is_no_size_is_refused(written):
    with pytest.raises(UsageError, match="like 512M"):
        parse_size(written)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0s"), (2.34, "2.3s"), (61, "1m1s"), (3599.6, "1h"), (7530, "2h5m"), (86400, "24h")],
)
def test_durations_show_their_two_largest_units(seconds, text):
    assert format_duration(seconds) == text


@given(st.integers(1, 10**7))
def test_a_shown_duration_reads_back(seconds):
    assert 0 <= seconds - parse_duration(format_duration(seconds)) < (1 if seconds < 3600 else 60)


@given(st.integers(1, 2**50))
def test_a_shown_size_reads_back(size):
    assert parse_size(format_size(size)) == pytest.approx(size, rel=0.05)
