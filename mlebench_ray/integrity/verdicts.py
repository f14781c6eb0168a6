"""How a check ends, before it is known for which attempt."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from mlebench_ray.results.findings import Evidence, Finding, Verdict
from mlebench_ray.results.rows import AttemptRow
from mlebench_ray.text import one_line

MAX_EVIDENCE = 10
EVIDENCE = TypeAdapter(list[Evidence])


@dataclass(frozen=True)
class CheckResult:
    verdict: Verdict
    summary: str
    value: float | None = None
    evidence: Sequence[Evidence] = ()

    def finding(self, row: AttemptRow, check: str) -> Finding:
        return Finding(
            attempt_id=row.attempt_id,
            try_number=row.try_number,
            check=check,
            verdict=self.verdict,
            summary=one_line(self.summary),
            value=self.value,
            evidence=EVIDENCE.dump_json(list(self.evidence[:MAX_EVIDENCE])).decode(),
        )


def not_checked(reason: str) -> CheckResult:
    return CheckResult("not_checked", reason)


def nothing_found(summary: str, gaps: Sequence[str], value: float | None = None) -> CheckResult:
    """Clear only if nothing went unread."""
    if not (gaps := list(dict.fromkeys(gaps))):
        return CheckResult("clear", summary, value)
    others = f" (and {len(gaps) - 1} more)" if len(gaps) > 1 else ""
    return CheckResult(
        "not_checked", f"Nothing was found in what could be read, but: {gaps[0]}{others}", value
    )
