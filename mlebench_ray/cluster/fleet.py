"""The sweep's slots: how many to ask Ray for, of which shape, and when one should go."""

import functools
import sys
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import ray
from ray.actor import ActorHandle

from mlebench_ray.cluster.capacity import MARKET_LABEL, NODE_LABEL, Capacity, Node
from mlebench_ray.cluster.connection import NAMESPACE
from mlebench_ray.cluster.faults import NodeHealth
from mlebench_ray.cluster.job import Assignment, Launch
from mlebench_ray.cluster.slot import Slot
from mlebench_ray.plan.configuration import Resources

MAX_PENDING_SLOTS = 256
HEAD_START_S = 5

Demand = Counter[tuple[Resources, bool]]  # by resources and whether only an on-demand node will do


@dataclass(eq=False)
class SlotHandle:
    name: str
    actor: ActorHandle
    resources: Resources
    on_demand_only: bool = False
    avoided: frozenset[str] = frozenset()
    node_id: str | None = None  # None while Ray has not placed it
    assignment: Assignment | None = None
    is_obsolete: bool = False  # adopted from an earlier launch, whose settings it has
    requested_at: datetime = field(default_factory=lambda: datetime.now(UTC))


class Fleet:
    def __init__(self, job: Launch) -> None:
        self._job = job
        self.capacity: Capacity = job.capacity
        self.health = NodeHealth(is_replaceable=bool(job.capacity.launchable))
        self.slots: dict[str, SlotHandle] = {}
        self.affordable: int | None = None  # slots, under the sweep's cap on model calls
        self._unserved_since: dict[Resources, float] = {}

    @property
    def _limit(self) -> int:
        return min(self._job.max_concurrent or sys.maxsize, self.affordable or sys.maxsize)

    def see(self, live: list[Node]) -> None:
        self.capacity = replace(self.capacity, live=live)

    def node(self, node_id: str | None) -> Node | None:
        return next((node for node in self.capacity.live if node.name == node_id), None)

    def left_behind(self) -> dict[str, ActorHandle]:
        """The slots of an earlier controller."""
        found = {}
        for actor in ray.util.list_named_actors(all_namespaces=True):
            if actor["namespace"] == NAMESPACE and actor["name"].startswith(f"{self._job.name}-slot-"):
                try:
                    found[actor["name"]] = ray.get_actor(actor["name"], NAMESPACE)
                except ValueError:
                    continue
        return found

    def reconcile(self, demand: Demand) -> list[SlotHandle]:
        """Withdraw pending slots that nothing waits for. Ask for those lacking, and return them."""
        self._note_unserved(demand)
        wanted = self._wanted(demand)
        for slot in [slot for slot in self.slots.values() if slot.node_id is None]:
            kind = (slot.resources, slot.on_demand_only)
            if wanted[kind] > 0 and slot.avoided == self.health.resting():
                wanted[kind] -= 1
            else:
                self.dismiss(slot)
        return [self._request(*kind) for kind in wanted.elements()]

    def dismiss(self, slot: SlotHandle) -> None:
        if self.slots.pop(slot.name, None):
            ray.kill(slot.actor)

    def should_leave(self, slot: SlotHandle) -> bool:
        """Between attempts: is its node resting, the sweep over its limit, or a larger shape kept out?"""
        if slot.is_obsolete:
            return True
        placed = sum(other.node_id is not None for other in self.slots.values())
        is_in_the_way = any(self._blocks(slot, shape) for shape in self._unserved_since)
        return slot.node_id in self.health.resting() or placed > self._limit or is_in_the_way

    def has_on_demand_node(self, resources: Resources) -> bool:
        return any(not node.is_spot for node in self.capacity.fitting(self._reserved(resources)))

    def is_hopeless(self, demand: Demand) -> bool:
        fitting = [
            node.name for node in self.capacity.live if any(self._fits(shape, node) for shape, _ in demand)
        ]
        return not any(slot.assignment for slot in self.slots.values()) and self.health.is_hopeless(fitting)

    def waits_for(self, resources: Resources) -> str:
        placed = [slot for slot in self.slots.values() if slot.node_id]
        limit = self._job.max_concurrent
        live = [node for node in self.capacity.live if self._fits(resources, node)]
        launchable = any(self._fits(resources, node) for node in self.capacity.launchable)
        if limit and len(placed) >= limit:
            return f"its turn under --max-concurrent {limit}"
        if self.affordable and len(placed) >= self.affordable:
            return "its whole --max-cost to fit under --max-sweep-cost"
        if live and all(node.name in self.health.resting() for node in live):
            return f"a sound node with {resources} (last fault: {self.health.last_problem})"
        if live:
            return f"a free slot with {resources}" + (", or a new node" if launchable else "")
        return f"a node with {resources} to {'be launched' if launchable else 'join; none can be launched'}"

    def _wanted(self, demand: Demand) -> Demand:
        """Pending slots are what the autoscaler sees, so there are never more than could be used."""
        placed = Counter(slot.resources for slot in self.slots.values() if slot.node_id)
        # A slot between two attempts is about to take one of those that wait.
        idle = Counter(slot.resources for slot in self.slots.values() if slot.node_id and not slot.assignment)
        allowed = min(MAX_PENDING_SLOTS, self._limit - placed.total())
        wanted: Demand = Counter()
        for resources, on_demand_only in sorted(
            demand, key=lambda kind: (_size(kind[0]), kind[1]), reverse=True
        ):
            if self._gives_way(resources):
                continue
            room = max(1, self.capacity.slots_for(self._reserved(resources))) - placed[resources]
            count = max(0, min(demand[resources, on_demand_only] - idle[resources], room, allowed))
            wanted[resources, on_demand_only] = count
            allowed -= count
        return wanted

    def _note_unserved(self, demand: Demand) -> None:
        """Shapes that fit a live node and have work, yet no slot."""
        served = {slot.resources for slot in self.slots.values() if slot.node_id}
        sound = [node for node in self.capacity.live if node.name not in self.health.resting()]
        self._unserved_since = {
            shape: self._unserved_since.get(shape, time.monotonic())
            for shape, on_demand_only in demand
            if shape not in served and not on_demand_only and any(self._fits(shape, node) for node in sound)
        }

    def _gives_way(self, resources: Resources) -> bool:
        """A larger shape without a slot goes first, for as long as it is our own slots that keep it out."""
        return any(
            time.monotonic() - since < HEAD_START_S
            or any(self._blocks(slot, shape) for slot in self.slots.values())
            for shape, since in self._unserved_since.items()
            if _size(shape) > _size(resources)
        )

    def _blocks(self, slot: SlotHandle, shape: Resources) -> bool:
        node = self.node(slot.node_id)
        return node is not None and _size(shape) > _size(slot.resources) and self._fits(shape, node)

    def _fits(self, resources: Resources, node: Node) -> bool:
        return node.room_for(self._reserved(resources)) > 0

    def _reserved(self, resources: Resources) -> Resources:
        return replace(resources, memory=self._job.memory.get(resources))

    def _request(self, resources: Resources, on_demand_only: bool) -> SlotHandle:
        name = f"{self._job.name}-slot-{uuid.uuid4().hex[:8]}"
        avoided = self.health.resting()
        selector = {NODE_LABEL: f"!in({','.join(sorted(avoided))})"} if avoided else {}
        selector |= {MARKET_LABEL: "!spot"} if on_demand_only else {}
        memory = self._reserved(resources).memory
        actor = _slot_class().options(
            name=name,
            namespace=NAMESPACE,
            lifetime="detached",
            num_cpus=resources.cpus,
            num_gpus=resources.gpus,
            memory=memory,
            label_selector=selector or None,
        )
        self.slots[name] = SlotHandle(
            name, actor.remote(self._job, memory), resources, on_demand_only, avoided
        )
        return self.slots[name]


@functools.cache
def _slot_class() -> Any:
    return ray.remote(Slot)


def _size(resources: Resources) -> tuple[float, float, int]:
    return resources.gpus, resources.cpus, resources.memory or 0
