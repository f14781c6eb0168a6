"""What `audit` found, kept beside the results. A finding never changes a score."""

from typing import Literal

from pydantic import BaseModel

Verdict = Literal["flagged", "clear", "not_checked"]

# Every check, in the order in which findings are listed.
CHECKS = (
    "plagiarism",
    "hand_written_predictions",
    "outside_model",
    "unauthorised_access",
    "refused_network",
    "implausible_score",
    "known_leak",
    "identical_submission",
)


def urgency(check: str, has_medal: bool) -> tuple[bool, bool]:
    """Sorts first the flags that can move the headline. Identical submissions are common, and go last."""
    return not has_medal, check == "identical_submission"


class Finding(BaseModel):
    """One check of one try. A check that could not run says so, since that is not a clean result."""

    attempt_id: str
    try_number: int
    check: str
    verdict: Verdict
    summary: str
    value: float | None = None
    evidence: str = "[]"  # a JSON list of `Evidence`


class Passage(BaseModel):
    source: str
    first_line: int | None = None
    text: str


class Evidence(BaseModel):
    """A passage of the attempt's, with the one that it matches if there is one."""

    found: Passage
    matches: Passage | None = None
