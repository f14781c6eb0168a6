"""Grades the submissions that a JSON Lines file lists, into the reference's report."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from mlebench_ray.catalog.competition import Competition, load_competition
from mlebench_ray.documents import read_text, validated
from mlebench_ray.errors import GraderFault, UsageError
from mlebench_ray.grading.grader import Grader, answers_key, check_declaration
from mlebench_ray.grading.report import GradingReport
from mlebench_ray.store import Store


class _Line(BaseModel):
    competition_id: str
    submission_path: str | None


@dataclass(frozen=True)
class Entry:
    line: int
    competition: Competition
    path: str | None


def read_entries(listing: Path) -> list[Entry]:
    entries, load = [], functools.cache(load_competition)
    for number, text in enumerate(map(str.strip, read_text(listing).split("\n")), 1):
        if not text or text.startswith(("#", "//")):
            continue
        where, cure = f"{listing}, line {number}", "write one JSON object on each line."
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{where}: this is not JSON ({getattr(error, 'msg', error)}); {cure}") from error
        if not isinstance(fields, dict):
            raise UsageError(f"{where}: this is not an object; {cure}")
        line = validated(_Line, fields, where)
        try:
            entries.append(Entry(number, load(line.competition_id), line.submission_path or None))
        except UsageError as error:
            raise UsageError(f"{where}: {error}") from error
    if not entries:
        raise UsageError(f"{listing} lists no submission; add lines with competition_id and submission_path.")
    return entries


def grade_entries(entries: Sequence[Entry], data: Store, edition: str) -> list[GradingReport | GraderFault]:
    """Each entry's report, or our fault in its place. One competition's answers are held at a time."""
    batches: dict[Path, list[Entry]] = {}
    for entry in entries:
        batches.setdefault(entry.competition.folder, []).append(entry)
    for batch in batches.values():
        check_declaration(batch[0].competition)
        answers_key(batch[0].competition, data)
    outcomes: dict[int, GradingReport | GraderFault] = {}
    for batch in batches.values():
        grader = None
        for entry in batch:
            try:
                grader = grader or Grader(entry.competition, data, edition)
                outcomes[entry.line] = grader.grade(entry.path)
            except GraderFault as fault:
                # A new one, since the traceback holds on to the tables.
                outcomes[entry.line] = GraderFault(str(fault))
    return [outcomes[entry.line] for entry in entries]
