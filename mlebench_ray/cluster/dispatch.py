"""Gives waiting attempts to slots, and decides what becomes of each try that comes back."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Coroutine
from datetime import UTC, datetime
from typing import Any

import ray

from mlebench_ray.attempt.outcome import Spend
from mlebench_ray.cluster.board import Board
from mlebench_ray.cluster.capacity import live_nodes, node_of
from mlebench_ray.cluster.faults import may_retry
from mlebench_ray.cluster.fleet import Fleet, SlotHandle
from mlebench_ray.cluster.grading_pool import GradingPool
from mlebench_ray.cluster.job import Assignment, CompetitionRef, Launch, Placement
from mlebench_ray.cluster.recorder import Recorder
from mlebench_ray.cluster.spending import Ledger
from mlebench_ray.cluster.waiting import Queue, Waiting
from mlebench_ray.errors import GraderFault
from mlebench_ray.plan.configuration import Attempt
from mlebench_ray.results.manifest import Manifest
from mlebench_ray.results.progress import State
from mlebench_ray.results.resume import find_remaining
from mlebench_ray.results.rows import UNFINISHED
from mlebench_ray.results.tries import Try
from mlebench_ray.text import last_line, one_line

UNREACHABLE_TIMEOUT_S = 6 * 60  # longer than Ray takes to count a silent node as lost
NODE_DEATH_LAG_S = 1


class Dispatcher:
    def __init__(self, job: Launch, manifest: Manifest, board: Board, tasks: asyncio.TaskGroup) -> None:
        self._job = job
        self._manifest = manifest
        self._board = board
        self._tasks = tasks
        self._folder = job.folder()
        self._work: set[asyncio.Task[None]] = set()
        self._held: dict[str, set[str]] = defaultdict(set)  # the data on each node, by competition
        self.queue = Queue()
        self.ledger = Ledger(job.max_sweep_cost_usd)
        self.fleet = Fleet(job)
        self.pool = GradingPool(job, tasks)
        self.recorder = Recorder(self._folder, manifest, self.pool)
        self.ending: State | None = None
        self.error: str | None = None
        self._is_stopping = False

    @property
    def is_done(self) -> bool:
        return not self._work and not self.queue.demand()

    async def recover(self) -> None:
        """Take up whatever the store says is left, and the slots that are still at it."""
        regrade = self._job.regrade
        attempts = list(self._manifest.attempts() if regrade else self._manifest.launched_attempts())
        slots = await asyncio.to_thread(self.fleet.left_behind)
        remaining = await asyncio.to_thread(find_remaining, self._folder, attempts, regrade)
        self._board.total = len(remaining.ungraded if regrade else attempts)
        self._board.statuses.update(remaining.finished)
        if self._job.max_sweep_cost_usd:
            for record in await asyncio.to_thread(self._folder.tries.all):
                self.ledger.note(record)
        for attempt, committed in remaining.ungraded:
            self._spawn(self._finish(attempt, committed))
        if regrade:
            return
        for attempt, committed in remaining.with_ungraded_snapshots:
            self._spawn(self.recorder.record_snapshots(attempt, committed))
        for attempt, (*_, last) in remaining.tried:
            if last.status is None and (actor := slots.pop(last.slot, None)):
                slot = SlotHandle(last.slot, actor, attempt.configuration.resources, node_id=last.node_id)
                slot.is_obsolete = last.launch != self._job.lease.launch
                self.fleet.slots[slot.name] = slot
                self._assign(slot, attempt, last)
                self._spawn(self._drive(slot))
            else:
                self._spawn(self._take_up(attempt, last))
        for attempt in sorted(remaining.untried, key=lambda attempt: attempt.seed):
            self.queue.add(attempt, next_try=1)
        if slots:
            await asyncio.to_thread(self._dismiss_idle, slots)

    def tick(self) -> None:
        self._hold_to_cap()
        demand = self.queue.demand()
        if not self.ending and self.fleet.is_hopeless(demand):
            self.wind_down("failed", f"Every node that fits keeps failing. {self.fleet.health.last_problem}")
        for slot in self.fleet.reconcile(self.queue.demand()):
            self._spawn(self._drive(slot))
        if not self.is_done:
            self.pool.resize(len(self.fleet.slots))

    def wind_down(self, ending: State, error: str | None = None) -> None:
        """Start nothing more. Running attempts go on, unless the sweep is cancelled or its cap is spent."""
        if self.ending != "failed":
            self.ending, self.error = ending, error
        for waiting in self.queue.drain():
            if waiting.next_try > 1:
                self._spawn(self._give_up_waiting(waiting))
        if (ending == "cancelled" or self.ledger.is_spent) and not self._is_stopping:
            self._is_stopping = True
            for slot in self.fleet.slots.values():
                if slot.assignment:
                    slot.actor.stop.remote()

    def started(self, slot_name: str) -> CompetitionRef | None:
        """Notes that an agent's clock runs, and names the data that its node should fetch meanwhile."""
        slot = self.fleet.slots.get(slot_name)
        if not slot or not slot.assignment or not slot.node_id:
            return None
        self._board.show(slot.assignment.attempt, slot.assignment.record, "running")
        if self._job.data().is_local:
            return None
        upcoming = self.queue.worth_prefetching(slot.resources, *self._holdings(slot.node_id))
        if upcoming:
            self._held[slot.node_id].add(upcoming.competition_id)
        return self.recorder.competition_of(upcoming) if upcoming else None

    def snapshots_saved(self, record: Try) -> None:
        slot = self.fleet.slots.get(record.slot)
        if slot and slot.assignment and slot.assignment.attempt.id == record.attempt_id:
            self._spawn(self.recorder.record_snapshots(slot.assignment.attempt, record))

    def _hold_to_cap(self) -> None:
        running = [slot.assignment.record for slot in self.fleet.slots.values() if slot.assignment]
        self.fleet.affordable = self.ledger.affords(self._job.max_cost_usd, running)
        if self.ledger.is_spent and (running or self.queue.demand()):
            self.wind_down("failed", self.ledger.explanation())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._tasks.create_task(work)
        self._work.add(task)
        task.add_done_callback(self._work.discard)

    def _dismiss_idle(self, slots: dict[str, Any]) -> None:
        """A slot that runs an attempt of an earlier command is left to save it."""
        launched = {attempt.id for attempt in self._manifest.launched_attempts()}
        others = [attempt for attempt in self._manifest.attempts() if attempt.id not in launched]
        tried = find_remaining(self._folder, others).tried if others else []
        busy = {tries[-1].slot for _, tries in tried if tries[-1].status is None}
        for name, actor in slots.items():
            if name in busy:
                actor.retire.remote()
            else:
                ray.kill(actor)

    async def _drive(self, slot: SlotHandle) -> None:
        """The life of one slot. On an error of the controller's own, a busy slot is left to save its try."""
        try:
            while slot.assignment or await self._assign_next(slot):
                await self._see_through(slot)
        except ray.exceptions.RayError as error:  # withdrawn while pending, or lost between attempts
            if slot.name in self.fleet.slots:
                await self._note_idle_loss(slot, error)
        self.fleet.dismiss(slot)

    async def _note_idle_loss(self, slot: SlotHandle, error: Exception) -> None:
        """A slot that never answered counts against its node, unless the node is gone."""
        await asyncio.sleep(NODE_DEATH_LAG_S)
        if slot.node_id:
            return
        self.fleet.see(await asyncio.to_thread(live_nodes))
        if node := self.fleet.node(await asyncio.to_thread(node_of, slot.actor)):
            cause, began = one_line(last_line(error)), None
            if isinstance(error, ray.exceptions.ActorDiedError) and not error.actor_init_failed:
                cause, began = "its process died.", slot.requested_at  # as on spot nodes that are going
            self.fleet.health.strike(node.name, f"A slot cannot start on {node.host}: {cause}", began)

    async def _assign_next(self, slot: SlotHandle) -> bool:
        if slot.name not in self.fleet.slots:
            return False
        placement: Placement = await slot.actor.placement.remote()
        if not self.fleet.node(placement.node_id):
            self.fleet.see(await asyncio.to_thread(live_nodes))
        slot.node_id, node = placement.node_id, self.fleet.node(placement.node_id)
        self._hold_to_cap()
        if not node or slot.name not in self.fleet.slots or self.fleet.should_leave(slot):
            return False
        self._held[node.name] |= placement.cached
        if not (waiting := self.queue.take(slot.resources, node.is_spot, *self._holdings(node.name))):
            return False
        attempt = waiting.attempt
        self._held[node.name].add(attempt.competition_id)
        record = Try(
            attempt_id=attempt.id,
            number=waiting.next_try,
            launch=self._job.lease.launch,
            slot=slot.name,
            node_id=node.name,
            on_spot=node.is_spot,
            **Spend().model_dump(),
        )
        # A node thought dead may have committed while the retry waited.
        if record.number > 1 and (
            committed := await asyncio.to_thread(self._folder.tries.committed, attempt.id)
        ):
            self._spawn(self._finish(attempt, committed))
            return await self._assign_next(slot)
        while not await asyncio.to_thread(self._folder.tries.claim, record):
            record.number += 1
        self._assign(slot, attempt, record)
        return True

    def _holdings(self, node_id: str) -> tuple[set[str], set[str]]:
        """The competitions whose data is on this node, and on the other nodes that have slots."""
        if self._job.data().is_local:
            return set(), set()
        others = {slot.node_id for slot in self.fleet.slots.values() if slot.node_id} - {node_id}
        return self._held[node_id], set().union(*(self._held[other] for other in others))

    def _assign(self, slot: SlotHandle, attempt: Attempt, record: Try) -> None:
        settings = self._manifest.configurations[attempt.configuration.id].agent_settings
        competition = self.recorder.competition_of(attempt)
        slot.assignment = Assignment(attempt, record, competition, settings, self.ledger.left_usd)
        self._board.show(attempt, record, "running" if record.started_at else "staging")

    async def _see_through(self, slot: SlotHandle) -> None:
        if not (assignment := slot.assignment):
            return
        try:
            record = await self._run(slot, assignment)
        except ray.exceptions.RayError as error:
            ray.kill(slot.actor)
            record = await self._lost(assignment.record, error)
            self.fleet.dismiss(slot)
        if record.fault == "node":
            # Or data that is too large for its cache would be all that it is given.
            self._held[record.node_id].discard(assignment.attempt.competition_id)
            self.fleet.health.strike(record.node_id, record.reason or "")
        elif record.fault == "lost_slot":  # spot nodes go in crowds, and their slots go first
            self.fleet.health.strike(record.node_id, record.reason or "", record.claimed_at)
        elif record.status not in UNFINISHED:
            self.fleet.health.succeed(record.node_id)
        slot.assignment = None
        self._spawn(self._settle(assignment.attempt, self._heeded(record)))

    def _heeded(self, record: Try) -> Try:
        """Winds the sweep down if the try's end calls for it, before its slot can take another attempt."""
        self.ledger.note(record)
        if record.fault == "sweep":
            self.wind_down("failed", record.reason)
        if record.status == "cancelled" and self.ledger.is_spent:
            self.wind_down("failed", self.ledger.explanation())
            return record.model_copy(update={"reason": "The sweep's cap on model calls was reached."})
        return record

    async def _run(self, slot: SlotHandle, assignment: Assignment) -> Try:
        """A slot that cannot be reached may still be at work, so it is asked again for a while."""
        silent_since = None
        while True:
            asked = time.monotonic()
            running: Any = slot.actor.run.remote(assignment)
            if self._is_stopping:
                slot.actor.stop.remote()
            try:
                return await running
            except ray.exceptions.ActorUnavailableError:
                if silent_since is None or time.monotonic() - asked > UNREACHABLE_TIMEOUT_S:
                    silent_since = time.monotonic()
                if time.monotonic() - silent_since > UNREACHABLE_TIMEOUT_S:
                    raise
                await asyncio.sleep(1)

    async def _lost(self, claimed: Try, error: Exception) -> Try:
        """Completes the record of a try whose slot will not."""
        held_s = (datetime.now(UTC) - claimed.claimed_at).total_seconds()
        await asyncio.sleep(NODE_DEATH_LAG_S)
        self.fleet.see(await asyncio.to_thread(live_nodes))
        record = (
            await asyncio.to_thread(self._folder.tries.read, claimed.attempt_id, claimed.number) or claimed
        )
        if record.status:
            return record
        if getattr(error, "preempted", False) or not self.fleet.node(record.node_id):
            fault = {"fault": "lost_node", "reason": "The node was lost."}
        elif isinstance(error, ray.exceptions.RayTaskError):  # it could not write to a store that we reach
            fault = {"fault": "lost_slot", "reason": one_line(error.cause)}
        else:
            fault = {"fault": "lost_slot", "reason": "The slot's process was killed."}
        spent = {"status": "infra_failed", "reserved_seconds": max(held_s, record.reserved_seconds)}
        record = record.model_copy(update=spent | fault)
        await asyncio.to_thread(self._folder.tries.update, record)
        return record

    async def _take_up(self, attempt: Attempt, last: Try) -> None:
        """A try that ended, or lost its slot, while no controller watched."""
        if last.status is None:
            lost = {"status": "infra_failed", "fault": "lost_node", "reason": "The sweep was interrupted."}
            last = last.model_copy(update=lost)
            await asyncio.to_thread(self._folder.tries.update, last)
        if last.launch == self._job.lease.launch:
            await self._settle(attempt, self._heeded(last))
        elif not self.ending:
            self.queue.add(attempt, last.number + 1)

    async def _settle(self, attempt: Attempt, record: Try) -> None:
        """Whichever try is committed is the result. Without one, retry or give up."""
        if committed := await asyncio.to_thread(self._folder.tries.committed, attempt.id):
            return await self._finish(attempt, committed)
        tries = await asyncio.to_thread(self._folder.tries.of, attempt.id)
        if self.ending or not may_retry(tries, self._job.lease.launch):
            return self._board.end(attempt, await self.recorder.record_unfinished(attempt, record))
        self._board.hide(attempt)
        # A spot node is shut down before it is gone, so its loss can look like any fault of the node's.
        lost_spot = any(each.on_spot and each.fault in ("lost_node", "lost_slot", "node") for each in tries)
        avoid_spot = lost_spot and self.fleet.has_on_demand_node(attempt.configuration.resources)
        return self.queue.add(attempt, record.number + 1, avoid_spot)

    async def _give_up_waiting(self, waiting: Waiting) -> None:
        last = await asyncio.to_thread(self._folder.tries.read, waiting.attempt.id, waiting.next_try - 1)
        if last and self.ending == "cancelled":
            last = last.model_copy(update={"status": "cancelled", "reason": None})
        if last:
            await self._settle(waiting.attempt, last)

    async def _finish(self, attempt: Attempt, committed: Try) -> None:
        self._board.show(attempt, committed, "grading")
        try:
            row = await self.recorder.record_result(attempt, committed)
        except GraderFault as fault:
            if self._job.regrade:  # the earlier row stands
                self._board.hide(attempt)
                return self.wind_down("failed", f"{attempt.id} was not graded again: {fault}")
            failed = {"status": "infra_failed", "reason": f"Saved but not graded: {fault}"}
            row = await self.recorder.record_unfinished(attempt, committed.model_copy(update=failed))
        self._board.end(attempt, row)
        if row.status not in UNFINISHED and (committed.snapshots or row.tries > 1):
            await self.recorder.record_snapshots(attempt, committed, again=self._job.regrade)
        return None
