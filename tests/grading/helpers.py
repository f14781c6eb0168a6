import csv
import io
import json
import zipfile
from pathlib import Path

import yaml

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.grading.grader import Grader
from mlebench_ray.store import Store

VECTORS = Path(__file__).resolve().parents[1] / "vectors"
KAGGLE = sorted(path.parent.name for path in VECTORS.glob("*/grading.json"))


def cases(competition):
    return json.loads((VECTORS / competition / "grading.json").read_text())["cases"]


def unpack(competition, data_dir):
    """Puts the vector's answers in place, and returns the folder of its submissions."""
    prepared = data_dir / competition / "prepared"
    with zipfile.ZipFile(VECTORS / competition / "grading.zip") as pack:
        pack.extractall(prepared)
    return prepared / "submissions"


def grader_for(competition, data_dir):
    return Grader(load_competition(competition), Store(data_dir))


def read_rows(path):
    return list(csv.reader(io.StringIO(path.read_bytes().decode(), newline="")))


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def own_competition(folder, grading, script=None, **facts):
    """A competition's folder with this `grading:` section."""
    own = folder / "own"
    own.mkdir(exist_ok=True)
    thresholds = {"gold": 0.9, "silver": 0.8, "bronze": 0.7, "median": 0.5}
    declared = {"metric": "own", "is_lower_better": False, "leaderboard": {"thresholds": thresholds}}
    (own / "competition.yaml").write_text(yaml.safe_dump(declared | {"grading": grading} | facts))
    if script:
        (own / "grade.py").write_text(script)
    return own


def write_answers(competition, data_dir, answers):
    declared = load_competition(competition)
    path = data_dir / declared.id / "prepared" / declared.answers
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_content(answers))


def graded(competition, data_dir, answers, submission):
    """The report on `submission`. Each table is CSV text, bytes or a list of rows."""
    write_answers(competition, data_dir, answers)
    (data_dir / "submission.csv").write_bytes(_content(submission))
    return grader_for(competition, data_dir).grade(data_dir / "submission.csv")


def _content(table):
    return table if isinstance(table, bytes) else table.encode() if isinstance(table, str) else as_csv(table)
