"""Past a limit, the refusal needs little memory and time: each runs in a process that is capped in both."""

import os
import subprocess
import sys

import pytest

from mlebench_ray.grading.reading import MAX_COLUMNS, MAX_LINES
from mlebench_ray.grading.tokens import MAX_TOKENS
from mlebench_ray.units import GIB, MIB, format_size
from tests.grading.helpers import grader_for, own_competition, unpack, write_answers

CAPPED = """
import resource, sys
import pandas, pyarrow
from mlebench_ray.grading.grader import grade

pyarrow.set_cpu_count(2)  # each thread's stack counts as data
resource.setrlimit(resource.RLIMIT_DATA, (768 * 2**20, 768 * 2**20))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
print(grade(*sys.argv[1:]).reason)
"""
HEADER = b"id,y\n"
ROW_OF_TAGS = b"1," + b"a " * 50_000 + b"\n"


def reason_under_caps(folder):
    own = own_competition(folder, {"id": "id", "targets": "y", "align": "join", "metric": "micro_f1"})
    write_answers(own, folder, "id,y\n1,a b\n")
    # The default allocator reserves far more than it uses, and the cap counts that.
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CAPPED, folder / "submission.csv", own, folder]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    (folder / "submission.csv").unlink()
    return result.stdout or result.stderr


@pytest.mark.parametrize(
    ("start", "piece", "count", "words"),
    [
        (b"id,y", b",c", MAX_COLUMNS, "more than 10,000 columns"),
        (HEADER, b",", 100 * MIB, "more than 10,000 columns"),
        (HEADER, b"1\n", MAX_LINES, "more than 50,000,000 lines"),
        (b"id,y" + b",c" * 5000, b"\n1", 20_000, "over 60,000,000 cells"),
        (HEADER + b"1,a\n", b",", 100 * MIB, "over 60,000,000 cells"),
        (HEADER, ROW_OF_TAGS, MAX_TOKENS // 50_000 + 1, "more than 50,000,000 tokens"),
    ],
    ids=["header", "first row", "lines", "padded rows", "later row", "tokens"],
)
def test_a_file_of_the_wrong_shape_is_refused(start, piece, count, words, tmp_path):
    (tmp_path / "submission.csv").write_bytes(start + piece * count)
    assert words in reason_under_caps(tmp_path)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "submission.csv").open("wb") as file:
        file.truncate(2**40)
    assert "larger than 1GiB" in reason_under_caps(tmp_path)


@pytest.mark.parametrize(
    ("competition", "limit"),
    [
        ("icecube-neutrinos-in-deep-ice", 4 * GIB),
        ("facebook-recruiting-iii-keyword-extraction", 4 * GIB),
        ("chaii-hindi-and-tamil-question-answering", 64 * MIB),
        ("tweet-sentiment-extraction", 64 * MIB),
        ("multi-modal-gesture-recognition", 64 * MIB),
    ],
)
def test_some_competitions_have_a_size_limit_of_their_own(competition, limit, tmp_path):
    unpack(competition, tmp_path)
    with (tmp_path / "submission.csv").open("wb") as file:
        file.truncate(limit + 1)
    assert f"larger than {format_size(limit)}" in grader_for(competition, tmp_path).validate(file.name)
