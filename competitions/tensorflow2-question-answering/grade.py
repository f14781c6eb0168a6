"""The share of long and short answers that are right, a rightly blank one included."""

import json
from pathlib import Path

import numpy as np

from mlebench_ray.grading.table import Pairs


def load_answers(path: Path) -> dict[str, list[str]]:
    """A long and a short row for each question, with the acceptable answers separated by spaces."""
    answers = {}
    with path.open("rb") as lines:
        for record in (json.loads(line) for line in lines if line.strip()):
            annotation = record["annotations"][0]
            long = [span for span in [annotation["long_answer"]] if span["start_token"] != -1]
            word = [word for word in [annotation["yes_no_answer"]] if word != "NONE"]
            answers[f"{record['example_id']}_long"] = _written(long)
            answers[f"{record['example_id']}_short"] = _written(annotation["short_answers"]) + word
    return {"example_id": list(answers), "PredictionString": [" ".join(each) for each in answers.values()]}


def share_right_with_blanks(pairs: Pairs) -> float:
    return np.mean(_verdicts(pairs)[0])


def f1_of_answers(pairs: Pairs) -> float:
    """Corrected: a wrong answer is a false positive and a wrong blank a false negative."""
    is_right, is_answered = _verdicts(pairs)
    hits = (is_right & is_answered).sum()
    return 2 * hits / max(1, 2 * hits + (~is_right).sum())


def _verdicts(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are right, and which are not blank."""
    problem = "has a cell that is not `start:end` in integers, `YES`, `NO` or empty"
    given = pairs.predicted.parsed(_prediction, problem)
    acceptable = [cell.split(" ") for cell in pairs.truth.cells.to_pylist()]
    is_right = [guess in answers for guess, answers in zip(given, acceptable, strict=True)]
    return np.array(is_right), np.array(list(map(bool, given)))


def _written(spans: list[dict[str, int]]) -> list[str]:
    return [f"{span['start_token']}:{span['end_token']}" for span in spans]


def _prediction(cell: object) -> str:
    text = "" if cell is None else str(cell).strip()
    if text in ("", "YES", "NO"):
        return text
    start, end = text.split(":")
    return f"{int(start)}:{int(end)}"
