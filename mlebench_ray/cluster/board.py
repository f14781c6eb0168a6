"""What the controller tells the outside about its attempts."""

from collections import Counter, deque
from datetime import UTC, datetime
from typing import Any, Literal

from mlebench_ray.plan.configuration import Attempt
from mlebench_ray.results.progress import Active, Ended, Progress, verdict
from mlebench_ray.results.rows import AttemptRow
from mlebench_ray.results.tries import Try

RECENT_ENDINGS = 200


class Board:
    def __init__(self, launch: str) -> None:
        self._launch = launch
        self.total = 0
        self.statuses: Counter[str] = Counter()
        self._active: dict[str, Active] = {}
        self._recent: deque[Ended] = deque(maxlen=RECENT_ENDINGS)

    def show(self, attempt: Attempt, record: Try, phase: Literal["staging", "running", "grading"]) -> None:
        since = record.started_at if phase == "running" else None
        self._active[attempt.id] = Active(
            **_names(attempt),
            phase=phase,
            since=since or datetime.now(UTC),
            try_number=record.number,
            node_id=record.node_id,
        )

    def hide(self, attempt: Attempt) -> None:
        self._active.pop(attempt.id, None)

    def end(self, attempt: Attempt, row: AttemptRow) -> None:
        self.hide(attempt)
        self.statuses[row.status] += 1
        self._recent.append(Ended(**_names(attempt), status=row.status, verdict=verdict(row)))

    def progress(self, **more: Any) -> Progress:
        return Progress(
            launch=self._launch,
            total=self.total,
            statuses=dict(self.statuses),
            active=list(self._active.values()),
            recent=list(self._recent),
            **more,
        )


def _names(attempt: Attempt) -> dict[str, Any]:
    return {
        "attempt_id": attempt.id,
        "configuration": attempt.configuration.name,
        "competition_id": attempt.competition_id,
        "seed": attempt.seed,
    }
