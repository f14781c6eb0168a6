"""Grades the submissions that a JSON Lines file lists, into the reference's report."""

import difflib
import functools
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mlebench_ray.catalog.competition import Competition, load_competition
from mlebench_ray.documents import read_text, validated
from mlebench_ray.errors import GraderFault, MlebenchError, UsageError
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
        where = f"{listing}, line {number}"
        line = validated(_Line, _fields(text, where), where)
        try:
            entries.append(Entry(number, load(line.competition_id), _path(line.submission_path)))
        except UsageError as error:
            raise UsageError(f"{where}: {error}") from error
    if not entries:
        raise UsageError(f"{listing} lists no submission; add lines with competition_id and submission_path.")
    return entries


def _fields(text: str, where: str) -> dict[str, Any]:
    """Keys may differ in case, spaces and dashes. Those that we do not use are passed over."""
    cure = "write one JSON object on each line."
    text = text.lstrip("\ufeff")  # in the middle of files that were joined
    if not text.startswith("{"):
        raise UsageError(f"{where}: this is {'an array' if text[:1] == '[' else 'not JSON'}; {cure}")
    try:
        pairs = json.loads(text, object_pairs_hook=list)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{where}: this is not JSON ({getattr(error, 'msg', error)}); {cure}") from error
    names = [re.sub("[- ]", "_", key.strip().lower()) for key, _ in pairs]
    for name in _Line.model_fields:
        if names.count(name) > 1:
            raise UsageError(f"{where}: the key {name!r} is given twice; keep one.")
        strangers = set(names) - {*_Line.model_fields, "logs_path", "code_path"}
        if name not in names and (near := difflib.get_close_matches(name, strangers, n=1)):
            raise UsageError(f"{where}: unknown key {near[0]!r:.60}; did you mean {name!r}?")
    return dict(zip(names, (value for _, value in pairs), strict=True))


def _path(given: str | None) -> str | None:
    """Spaces around a path are stray, unless a file has them in its name."""
    return given if given and os.path.isfile(given) else (given or "").strip() or None  # noqa: PTH113


def grade_entries(entries: Sequence[Entry], data: Store, edition: str) -> list[GradingReport | GraderFault]:
    """Each entry's report, or our fault in its place. One competition's answers are held at a time."""
    batches: dict[Path, list[Entry]] = {}
    for entry in entries:
        batches.setdefault(entry.competition.folder, []).append(entry)
    for batch in batches.values():
        check_declaration(batch[0].competition)
        answers_key(batch[0].competition, data, edition)
    outcomes: dict[int, GradingReport | GraderFault] = {}
    for batch in batches.values():
        grader = None
        for entry in batch:
            try:
                grader = grader or Grader(entry.competition, data, edition)
                outcomes[entry.line] = grader.grade(entry.path)
            except UsageError:
                raise
            except MlebenchError as fault:  # the store's too: it must not cost the other lines their grades
                # A new one, since the traceback holds on to the tables.
                outcomes[entry.line] = GraderFault(str(fault))
    return [outcomes[entry.line] for entry in entries]
