"""Whatever a submission holds, it is scored or invalid: a `GraderFault` would make its failure ours."""

import os
import random
import re

import pytest

from tests.grading.helpers import KAGGLE, as_csv, grader_for, read_rows, unpack

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "40"))
CANARY = "zqcanary"
VALUES = [
    *("", " ", "  ", "-", "nan", "NAN", "nan(1)", "inf", "-inf", "Infinity", "True", "false", "None", CANARY),
    *(
        "0",
        "-0.0",
        "1",
        "-1",
        "0.5",
        "2",
        "+3",
        "1_0",
        "0x1f",
        "٣",
        "²",
        "1e308",
        "-1e308",
        "1e400",
        "5e-324",
    ),
    *(
        str(2**31),
        str(2**63 - 1),
        str(-(2**63)),
        str(2**63),
        str(2**64),
        "9" * 400,
        "9" * 5000,
        "1e18",
        "1e-9",
    ),
    *("1 2", "1:2", "1 1 1", "2020-01-01", "12:00:00", '"', ",", "\n", "\r", "\0", "\x1c", "\u2003", "😀"),
]
JUNK = [
    b'"',
    b",",
    b"\n",
    b"\r",
    b"\r ",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"\xed\xa0\x80",
    b" ",
    b";",
    b'","',
]


def mutate(rows, rng):
    header, *body = rows = [list(row) for row in rows]
    for _ in range(rng.choice((1, 1, 2, 3))):
        place, value, kind = rng.randrange(len(header)), rng.choice(VALUES), rng.randrange(10)
        place = -1 if rng.random() < 0.5 else place
        some = body if rng.random() < 0.4 else rng.sample(body, 1)
        for row in some:
            tokens = row[place].split(" ")
            if kind < 3:
                row[place] = value
            elif kind < 6:
                tokens[rng.randrange(len(tokens))] = value
                row[place] = " ".join(tokens)
            elif kind == 6:
                row[place] = rng.choice(VALUES)
        if kind == 7:
            header[place] = rng.choice([*header, value])
        elif kind == 8:
            rng.shuffle(body)
        elif kind == 9:
            body = rng.choice([body[:1], body + some, some])
    rows = [header, *body]
    shape = rng.randrange(16)
    if shape == 0:
        rows = [[rng.choice(VALUES), *row] for row in rows]
    elif shape == 1:
        rows = [header, *([value, *row] for row in body)]
    elif shape == 2:
        rows = [header, *(row[: rng.randrange(len(row) + 1)] for row in body)]
    elif shape == 3:
        rows = [row + row for row in rows]
    content = as_csv(rows)
    at = rng.randrange(len(content))
    return {4: content[:at], 5: content[:at] + rng.choice(JUNK) + content[at:]}.get(shape, content)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("competition", KAGGLE)
def test_no_submission_causes_a_grader_fault(competition, tmp_path):
    rows = read_rows(unpack(competition, tmp_path) / "noisy.csv")
    grader, rng, path = grader_for(competition, tmp_path), random.Random(competition), tmp_path / "mutant.csv"
    ids = {row[0] for row in rows[1:] if len(row[0]) > 5}
    verdicts = set()
    for content in [b"", b"\n", rng.randbytes(300), *(mutate(rows, rng) for _ in range(ROUNDS))]:
        path.write_bytes(content)
        reason = grader.validate(path)
        verdicts.add(reason)
        if reason:
            assert CANARY not in reason and not ids & set(re.split("[ `]", reason))
            assert reason.isprintable() and len(reason) < 400
    assert len(verdicts) > 3
