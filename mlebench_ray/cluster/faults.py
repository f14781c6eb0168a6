"""How often our own faults are retried, and when a node is no longer trusted."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from mlebench_ray.results.tries import Fault, Try

# Tries that one launch may lose to each kind of fault before the attempt is `infra_failed`.
ALLOWANCE: dict[Fault, int] = {"lost_node": 10, "lost_slot": 5, "node": 5, "other": 3, "sweep": 1}

FIRST_REST_S = 10
FIRST_REST_IF_REPLACEABLE_S = 10 * 60  # long enough for it to go idle, and for another to boot
LONGEST_REST_S = 30 * 60
HOPELESS_AFTER_STRIKES = 5


def may_retry(tries: Sequence[Try], launch: str) -> bool:
    """A resume is a new launch, and so has a new allowance."""
    faults: Counter[Fault] = Counter(
        # When a cloud takes a node back, its slots die before Ray misses it.
        "lost_node" if record.on_spot and record.fault == "lost_slot" else record.fault
        for record in tries
        if record.launch == launch and record.fault
    )
    return all(count < ALLOWANCE[fault] for fault, count in faults.items())


class NodeHealth:
    """From its second fault in a row a node rests, three times longer after each further one."""

    def __init__(self, is_replaceable: bool = False) -> None:
        self._first_rest_s = FIRST_REST_IF_REPLACEABLE_S if is_replaceable else FIRST_REST_S
        self._strikes: Counter[str] = Counter()
        self._rests_until: dict[str, float] = {}
        self._strikes_since_success = 0
        self._struck_at = datetime.now(UTC)
        self.last_problem = ""

    def strike(self, node_id: str, problem: str, began: datetime | None = None) -> None:
        """Give the time a try `began` if the cause may be one event that hits many nodes, and then passes."""
        self.last_problem = problem
        if node_id in self.resting():  # its other slots failed at the same time
            return
        self._strikes[node_id] += 1
        if not (began and began < self._struck_at and self._strikes_since_success):
            self._strikes_since_success += 1
            self._struck_at = datetime.now(UTC)
        if self._strikes[node_id] > 1:
            rest = min(self._first_rest_s * 3 ** (self._strikes[node_id] - 2), LONGEST_REST_S)
            self._rests_until[node_id] = time.monotonic() + rest

    def succeed(self, node_id: str) -> None:
        self._strikes.pop(node_id, None)
        self._strikes_since_success = 0

    def resting(self) -> frozenset[str]:
        return frozenset(node for node, until in self._rests_until.items() if time.monotonic() < until)

    def is_hopeless(self, node_ids: Sequence[str]) -> bool:
        """Whether all these nodes have failed twice, and nothing has worked anywhere for long."""
        all_failed = bool(node_ids) and all(self._strikes[node] > 1 for node in node_ids)
        return all_failed and self._strikes_since_success >= HOPELESS_AFTER_STRIKES
