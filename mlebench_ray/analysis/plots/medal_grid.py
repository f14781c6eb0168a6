"""How each planned attempt did, in one word, and the colours that stand for those words."""

from typing import NamedTuple

import numpy as np

from mlebench_ray.analysis.load.entry import NO_RESULT, ReportEntry, measure


class Mark(NamedTuple):
    name: str
    letter: str
    colour: str


# The first that holds is the attempt's.
MARKS = {
    "gold_medal": Mark("Gold", "G", "#f2c230"),
    "silver_medal": Mark("Silver", "S", "#a9b2bd"),
    "bronze_medal": Mark("Bronze", "B", "#cd8747"),
    "above_median": Mark("Above median", "", "#7fb6dd"),
    "valid_submission": Mark("Valid", "", "#dbe9f4"),
    "submission_exists": Mark("Invalid", "×", "#f3b9b2"),
    "no_submission": Mark("No submission", "–", "#fbe3e0"),
    "no_result": Mark("No result yet", "?", "#ffffff"),
}
MEDALS = ("gold_medal", "silver_medal", "bronze_medal")


def marks_of(entry: ReportEntry) -> list[str]:
    """A key of MARKS for each row of `entry.attempts`."""
    rows = entry.attempts
    reached = {name: measure(rows, name) == 1 for name in MARKS if name in rows}
    conditions = [rows["status"].isin(NO_RESULT).to_numpy(), *reached.values()]
    return np.select(conditions, ["no_result", *reached], "no_submission").tolist()
