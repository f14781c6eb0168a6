"""The attempts that wait for a slot, and which of them a slot should take."""

import itertools
import time
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from mlebench_ray.plan.configuration import Attempt, Resources

# After a spot loss an attempt holds out this long for an on-demand node.
ON_DEMAND_TIMEOUT_S = 20 * 60


@dataclass(frozen=True)
class Waiting:
    attempt: Attempt
    next_try: int
    place: int
    avoids_spot_until: float = 0

    @property
    def avoids_spot(self) -> bool:
        return time.monotonic() < self.avoids_spot_until


class Queue:
    """One line for each resource shape, in order of arrival but for the data that a node holds."""

    def __init__(self) -> None:
        self._lines: dict[Resources, dict[str, deque[Waiting]]] = defaultdict(dict)
        self._after_spot_loss: dict[Resources, list[Waiting]] = defaultdict(list)
        self._places = itertools.count()

    def add(self, attempt: Attempt, next_try: int, avoid_spot: bool = False) -> None:
        resources = attempt.configuration.resources
        until = time.monotonic() + ON_DEMAND_TIMEOUT_S if avoid_spot else 0
        waiting = Waiting(attempt, next_try, next(self._places), until)
        if avoid_spot:
            self._after_spot_loss[resources].append(waiting)
        else:
            self._lines[resources].setdefault(attempt.competition_id, deque()).append(waiting)

    def take(
        self,
        resources: Resources,
        is_spot: bool,
        held_here: Collection[str],
        held_elsewhere: Collection[str] = (),
    ) -> Waiting | None:
        """Prefers data that this node holds, then data that no other node does."""
        retries = self._after_spot_loss[resources]
        if retry := next((each for each in retries if not (is_spot and each.avoids_spot)), None):
            retries.remove(retry)
            return retry
        lines = self._lines[resources]
        if not lines:
            return None
        chosen = min(
            lines, key=lambda name: (name not in held_here, name in held_elsewhere, lines[name][0].place)
        )
        waiting = lines[chosen].popleft()
        if not lines[chosen]:
            del lines[chosen]
        return waiting

    def worth_prefetching(
        self, resources: Resources, held_here: Collection[str], held_elsewhere: Collection[str]
    ) -> Attempt | None:
        """What this node will probably be given next, unless it holds the data already."""
        lines = self._lines[resources]
        if not lines or any(name in held_here for name in lines):
            return None
        return lines[min(lines, key=lambda name: (name in held_elsewhere, lines[name][0].place))][0].attempt

    def demand(self) -> Counter[tuple[Resources, bool]]:
        """How many attempts wait, by their resources and whether they hold out for an on-demand node."""
        demand = Counter(
            {(shape, False): sum(map(len, lines.values())) for shape, lines in self._lines.items()}
        )
        for shape, retries in self._after_spot_loss.items():
            demand.update((shape, waiting.avoids_spot) for waiting in retries)
        return +demand

    def holding_out(self) -> list[Attempt]:
        return [
            each.attempt for retries in self._after_spot_loss.values() for each in retries if each.avoids_spot
        ]

    def drain(self) -> Iterator[Waiting]:
        lines = [line for by_competition in self._lines.values() for line in by_competition.values()]
        drained = itertools.chain(*lines, *self._after_spot_loss.values())
        self._lines.clear()
        self._after_spot_loss.clear()
        return drained
