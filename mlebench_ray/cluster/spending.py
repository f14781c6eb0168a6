"""What all tries of a sweep have spent on model calls, held against `--max-sweep-cost`."""

from collections.abc import Iterable

from mlebench_ray.results.tries import Try


class Ledger:
    def __init__(self, cap_usd: float | None) -> None:
        self._cap_usd = cap_usd
        self._charged: dict[tuple[str, int], float] = {}
        self._total_usd = 0.0

    def note(self, record: Try) -> None:
        """News of a try may come late or twice, so its highest figure stands."""
        if self._cap_usd and (more := record.charged_usd - self._charged_to(record)) > 0:
            self._charged[record.attempt_id, record.number] = record.charged_usd
            self._total_usd += more

    @property
    def left_usd(self) -> float | None:
        return max(0.0, round(self._cap_usd - self._total_usd, 9)) if self._cap_usd else None

    @property
    def is_spent(self) -> bool:
        return self.left_usd == 0

    def affords(self, budget_usd: float | None, running: Iterable[Try]) -> int | None:
        """How many attempts could use their whole budget at once, so that the cap cuts none short."""
        if self.left_usd is None or not budget_usd:
            return None
        unsettled = self.left_usd + sum(map(self._charged_to, running))
        return max(1, int(round(unsettled / budget_usd, 9)))

    def explanation(self) -> str:
        return (
            f"Model calls have cost ${self._total_usd:,.2f} of the sweep's ${self._cap_usd:,.2f}; "
            "raise --max-sweep-cost and run the same command to go on."
        )

    def _charged_to(self, record: Try) -> float:
        return self._charged.get((record.attempt_id, record.number), 0.0)
