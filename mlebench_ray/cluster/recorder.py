"""Turns committed tries and their snapshots into graded rows."""

import asyncio
import logging
import weakref
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, TypeVar

from mlebench_ray.artifact_keys import SUBMISSION_KEY
from mlebench_ray.cluster.grading_pool import GradingPool, Urgency
from mlebench_ray.cluster.job import CompetitionRef
from mlebench_ray.errors import GraderFault
from mlebench_ray.grading.report import GradingReport
from mlebench_ray.plan.configuration import Attempt
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.manifest import Manifest
from mlebench_ray.results.rows import AttemptRow, Grade, SnapshotRow, Usage
from mlebench_ray.results.tries import Try

Number = TypeVar("Number", int, float)

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, folder: SweepFolder, manifest: Manifest, pool: GradingPool) -> None:
        self._folder = folder
        self._manifest = manifest
        self._pool = pool
        self._snapshot_locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    def competition_of(self, attempt: Attempt) -> CompetitionRef:
        name = attempt.competition_id
        return CompetitionRef(name, attempt.configuration.edition, self._manifest.competitions[name])

    async def record_result(self, attempt: Attempt, committed: Try) -> AttemptRow:
        """Raises `GraderFault`, with nothing written, if it cannot be graded."""
        key = SUBMISSION_KEY if committed.submission_saved else None
        report = await self._grade(Urgency.FINAL, attempt, committed, key)
        grade = _grade_of(report) | {"graded_at": datetime.now(UTC)}
        if committed.submission_problem:
            grade |= {"submission_exists": True, "reason": committed.submission_problem}
        return await asyncio.to_thread(self._write_row, attempt, committed, grade)

    async def record_unfinished(self, attempt: Attempt, last: Try) -> AttemptRow:
        """A row without a grade, for a try that was cancelled or that we failed."""
        reason = last.reason or "The sweep was cancelled."
        return await asyncio.to_thread(self._write_row, attempt, last, {"reason": reason})

    async def record_snapshots(self, attempt: Attempt, record: Try, again: bool = False) -> None:
        """Grade those of the try's snapshots that have no row yet, and drop the rows of any other try."""
        table = self._folder.snapshots
        async with self._snapshot_locks.setdefault(attempt.id, asyncio.Lock()):
            stored = await asyncio.to_thread(table.rows_of, attempt.id)
            rows = {row.snapshot: row for row in stored if row.try_number == record.number}
            for snapshot in record.snapshots:
                if snapshot.snapshot in rows and not again:
                    continue
                try:
                    report = await self._grade(Urgency.SNAPSHOT, attempt, record, snapshot.key)
                except GraderFault:  # the row counts its snapshots, so a resume sees the gap
                    log.exception("Snapshot %s of %s is not graded", snapshot.snapshot, attempt.id)
                    continue
                facts = _key_of(attempt) | _grade_of(report) | snapshot.model_dump(exclude={"key"})
                rows[snapshot.snapshot] = SnapshotRow(**facts, try_number=record.number)
            if (graded := [rows[index] for index in sorted(rows)]) != stored:
                await asyncio.to_thread(table.supersede if again else table.write, attempt.id, graded)

    async def _grade(self, urgency: Urgency, attempt: Attempt, record: Try, key: str | None) -> GradingReport:
        artifacts = self._folder.artifacts(attempt.id, record.number)
        return await self._pool.grade(urgency, attempt.id, self.competition_of(attempt), artifacts, key)

    def _write_row(self, attempt: Attempt, shown: Try, grade: dict[str, Any]) -> AttemptRow:
        competition = self._manifest.competitions[attempt.competition_id]
        columns = set(AttemptRow.model_fields)
        others = [record for record in self._folder.tries.of(attempt.id) if record.number != shown.number]
        facts = (
            attempt.configuration.model_dump(include=columns)
            | competition.model_dump(include=columns)
            | {f"{name}_threshold": value for name, value in competition.thresholds}
            | shown.model_dump(include=columns)
            | _key_of(attempt)
            | _spent_by(others)
            | {"tries": len(others) + 1, "try_number": shown.number, "snapshots": len(shown.snapshots)}
        )
        row = AttemptRow(**facts | grade)
        self._folder.attempts.supersede(attempt.id, [row])
        return row


def _key_of(attempt: Attempt) -> dict[str, Any]:
    configuration = attempt.configuration
    return {
        "attempt_id": attempt.id,
        "config_id": configuration.id,
        "agent": configuration.agent,
        "model": configuration.model,
        "competition_id": attempt.competition_id,
        "seed": attempt.seed,
    }


def _grade_of(report: GradingReport) -> dict[str, Any]:
    return report.model_dump(include=set(Grade.model_fields))


def _spent_by(tries: list[Try]) -> dict[str, Any]:
    usage = {name for name in Usage.model_fields if f"lost_{name}" in AttemptRow.model_fields}
    spent = {f"lost_{name}": _known_sum(getattr(record, name) for record in tries) for name in usage}
    return spent | {"lost_seconds": sum(record.reserved_seconds for record in tries)}


def _known_sum(values: Iterable[Number | None]) -> Number | None:
    """Null if there are none, or if any is unknown."""
    amounts = list(values)
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known and len(known) == len(amounts) else None
