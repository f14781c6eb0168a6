"""Holds all tries of a sweep to `--max-sweep-cost`.

A try spends only what it has been granted, and a grant is stored before the try hears of it. So the cap holds
while no scheduler lives. Grants are small and are topped up, because a lost try counts with its whole grant.
"""

import asyncio
from dataclasses import dataclass

from mlebench_ray.results.tries import Try
from mlebench_ray.scheduler.ports import SweepStore

SHARE_GRANTED_AHEAD = 0.1  # of what a try needs, and at most of its slot's part of what is left
MIN_GRANT_USD = 0.001
CAP_REACHED = "The sweep's cap on model calls was reached."


@dataclass(slots=True)
class _Account:
    charged_usd: float = 0
    granted_usd: float = 0
    stored_usd: float = 0  # the part of the grant that a later scheduler will know of
    is_running: bool = False
    is_final: bool = False

    @property
    def reserved_usd(self) -> float:
        return self.charged_usd if self.is_final else max(self.charged_usd, self.granted_usd)


class Budget:
    def __init__(self, store: SweepStore, cap_usd: float | None, per_attempt_usd: float | None) -> None:
        self._store = store
        self._cap_usd = cap_usd or float("inf")
        self._has_cap = bool(cap_usd)
        self._per_attempt_usd = per_attempt_usd
        self._accounts: dict[tuple[str, int], _Account] = {}
        self._charged_usd = self._reserved_usd = self._reserved_by_running_usd = 0.0

    @property
    def free_usd(self) -> float:
        return max(0.0, round(self._cap_usd - self._reserved_usd, 9))

    @property
    def is_spent(self) -> bool:
        return round(self._cap_usd - self._charged_usd, 9) <= 0

    async def recover(self) -> None:
        async def restore(record: Try) -> None:
            self._update(record, granted_usd=0 if record.is_final else await self._store.granted(record))

        if self._has_cap:
            await asyncio.gather(*map(restore, await self._store.all_tries()))

    def note_start(self, record: Try) -> None:
        self._update(record, is_running=True)

    def note_end(self, record: Try) -> None:
        self._update(record, is_running=False)

    async def top_up(self, record: Try, needed_usd: float, slots: int) -> float:
        """How much the try may spend in all. It is less than it needs only near the cap."""
        if not self._has_cap:  # the slot is of an earlier launch, which had one
            return self._cap_usd
        account = self._update(record)
        ahead_usd = max(SHARE_GRANTED_AHEAD * min(needed_usd, self.free_usd / max(slots, 1)), MIN_GRANT_USD)
        if account.granted_usd - needed_usd < ahead_usd / 2 and not account.is_final:
            wanted_usd = min(needed_usd + ahead_usd, self._per_attempt_usd or self._cap_usd)
            granted_usd = min(wanted_usd, account.reserved_usd + self.free_usd)
            self._update(record, granted_usd=max(granted_usd, account.granted_usd))
        if (granted_usd := account.granted_usd) > account.stored_usd:
            await self._store.grant(record, granted_usd)
            account.stored_usd = max(account.stored_usd, granted_usd)
        return account.stored_usd

    def affordable_slots(self) -> int | None:
        """How many attempts could use their whole budget at once, so that the cap cuts none short."""
        if not self._has_cap or not self._per_attempt_usd:
            return None
        available_usd = self._cap_usd - self._reserved_usd + self._reserved_by_running_usd
        return max(1, int(round(available_usd / self._per_attempt_usd, 9)))

    def explanation(self) -> str:
        rest = "" if self.is_spent else ", and the rest is reserved by tries that still run or were lost"
        return (
            f"Model calls have cost ${self._charged_usd:,.2f} of the sweep's ${self._cap_usd:,.2f}{rest}; "
            "raise --max-sweep-cost and run the same command to go on."
        )

    def _update(
        self, record: Try, granted_usd: float | None = None, is_running: bool | None = None
    ) -> _Account:
        if not self._has_cap:
            return _Account()
        account = self._accounts.setdefault((record.attempt_id, record.number), _Account())
        self._add_to_totals(account, -1)
        account.charged_usd = max(account.charged_usd, record.charged_usd)  # news may come late or twice
        account.granted_usd = account.granted_usd if granted_usd is None else granted_usd
        account.is_final |= record.is_final
        account.is_running = account.is_running if is_running is None else is_running
        self._add_to_totals(account, 1)
        return account

    def _add_to_totals(self, account: _Account, sign: int) -> None:
        self._charged_usd += sign * account.charged_usd
        self._reserved_usd += sign * account.reserved_usd
        self._reserved_by_running_usd += sign * account.reserved_usd * account.is_running
