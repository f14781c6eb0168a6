"""One try of an attempt inside a slot: stage, run, save, commit."""

import contextlib
import errno
import logging
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import ray

from mlebench_ray.attempt.outcome import Outcome, Snapshot, Spend
from mlebench_ray.attempt.request import AttemptRequest
from mlebench_ray.attempt.run import run_attempt
from mlebench_ray.catalog.agents import Agent
from mlebench_ray.cluster.capacity import MEMORY_HEADROOM, live_nodes
from mlebench_ray.cluster.job import Assignment, CompetitionRef, Launch, find_controller
from mlebench_ray.datasets.node_cache.staging import prefetch, staged
from mlebench_ray.datasets.sources.assets import instructions
from mlebench_ray.errors import GraderFault, InfraFault, MlebenchError, NodeFault, StoreFault, SweepFault
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.manifest import MANIFEST
from mlebench_ray.results.rows import UNFINISHED
from mlebench_ray.results.tries import Fault, SavedSnapshot, Try
from mlebench_ray.sandbox.choice import choose_sandbox
from mlebench_ray.store import Store
from mlebench_ray.text import one_line
from mlebench_ray.units import GIB

MIN_DEFAULT_MEMORY = GIB  # logical CPUs can make a share too small for Python to start
CONTROLLER_TIMEOUT_S = 60
SHUTDOWN_WAIT_S = 3
OBFUSCATED_ID = "competition"
_KILLED = {code for number in (signal.SIGTERM, signal.SIGKILL) for code in (128 + number, -number)}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reservation:
    gpu_ids: list[str]
    share_of_memory: int  # the cap where the configuration names none

    @classmethod
    def of_this_actor(cls, reserved_memory: int | None) -> "Reservation":
        context = ray.get_runtime_context()
        if reserved_memory is None:
            node = next(node for node in live_nodes() if node.name == context.get_node_id()).resources
            share = context.get_assigned_resources()["CPU"] / node["CPU"]
            reserved_memory = int(node["memory"] * share * MEMORY_HEADROOM)
        return cls([str(gpu) for gpu in ray.get_gpu_ids()], max(reserved_memory, MIN_DEFAULT_MEMORY))


class SlotTry:
    def __init__(self, job: Launch, reservation: Reservation, assignment: Assignment, since: float) -> None:
        self.stop = threading.Event()
        self._job = job
        self._assignment = assignment
        self._since = since
        self._folder = job.folder()
        self._memory = assignment.attempt.configuration.memory or reservation.share_of_memory
        self._record = assignment.record.model_copy(
            update={"gpu_ids": reservation.gpu_ids, "memory": self._memory}
        )
        self._artifacts = self._folder.artifacts(self._record.attempt_id, self._record.number)
        self._changing = threading.Lock()
        self._writing = threading.Lock()
        self._messenger = ThreadPoolExecutor(1)
        self._told_usd = 0.0
        self._is_unanswered = False  # whether the latest validation never reached a grader

    def carries_out(self, assignment: Assignment) -> bool:
        theirs, ours = assignment.record, self._record
        return (theirs.attempt_id, theirs.number) == (ours.attempt_id, ours.number)

    def run(self) -> Try:
        try:
            self._note(**self._run_agent().model_dump(include=set(Try.model_fields)))
        except Exception as error:
            if self.stop.is_set():
                self._note(status="cancelled")
            else:
                log.exception("Try %s of %s failed", self._record.number, self._record.attempt_id)
                reason = error if isinstance(error, MlebenchError) else repr(error)
                self._note(status="infra_failed", fault=_fault_of(error), reason=one_line(reason))
        if self._record.status == "agent_error" and self._record.exit_code in _KILLED:
            # A machine that shuts down kills the agent first and us next; that is no result.
            time.sleep(SHUTDOWN_WAIT_S)
        with self._writing:
            if self._record.status not in UNFINISHED:
                self._folder.tries.commit(self._note())
            self._folder.tries.update(self._record)
        return self._record

    def renew_record(self) -> None:
        """If the node is lost, this is how much the try is known to have spent."""
        with self._writing, contextlib.suppress(StoreFault):
            if self._record.status is None:
                SweepFolder(self._job.out).tries.update(self._note().model_copy(update={"status": None}))

    def _note(self, **facts: Any) -> Try:
        with self._changing:
            facts["reserved_seconds"] = time.monotonic() - self._since
            self._record = self._record.model_copy(update=facts)
            return self._record

    def _run_agent(self) -> Outcome:
        attempt, job, data = self._assignment.attempt, self._job, self._job.data()
        configuration = attempt.configuration
        if self._folder.store.is_local and not self._folder.store.exists(MANIFEST):
            raise SweepFault(f"A worker cannot see --out {job.out}; use a bucket or a shared file system.")
        self._folder.tries.update(self._note())  # a node that cannot write must not find out a day later
        folder = self._folder.input_folder(configuration.agent_sha256, "agent")
        agent = Agent(**self._assignment.agent_settings, folder=folder)
        competition = self._assignment.competition.load(self._folder)
        try:
            sandbox = choose_sandbox(job.sandbox, agent)
        except MlebenchError as error:
            raise NodeFault(error) from error
        self._note(sandbox=sandbox)
        obfuscated = configuration.obfuscated
        with staged(competition, data, configuration.edition, self.stop, obfuscated=obfuscated) as public:
            self._assignment.competition.require_same_data(competition, data)
            request = AttemptRequest(
                agent=agent,
                competition_id=OBFUSCATED_ID if obfuscated else competition.id,
                seed=attempt.seed,
                data=public,
                instructions=instructions(competition, data, obfuscated=obfuscated),
                sandbox=sandbox,
                allow_privileged=job.allow_privileged,
                cpus=configuration.cpus,
                memory_bytes=self._memory,
                gpu_ids=self._record.gpu_ids,
                time_limit_s=configuration.time_limit_s,
                step_limit=configuration.step_limit,
                snapshot_every_s=job.snapshot_every_s,
                models=configuration.model_terms,
                network=configuration.network,
                allowed_hosts=configuration.allowed_hosts,
                secrets=job.secrets,
                hidden=[Path(store.url) for store in (data, self._folder.store) if store.is_local],
            )
            allowance_usd = self._assignment.allowance_usd
            outcome = run_attempt(
                request,
                self._artifacts,
                validate=self._validate,
                on_snapshot=self._on_snapshot,
                on_start=self._on_start,
                on_spend=self._on_spend,
                allowance=None if allowance_usd is None else lambda spent: allowance_usd,
                stop=self.stop,
            )
        was_ended_by_us = outcome.status in ("cancelled", "out_of_memory")
        if self._is_unanswered and not outcome.submission_saved and not was_ended_by_us:
            raise InfraFault("The validator was out of reach, and the agent then submitted nothing.")
        return outcome

    def _on_start(self) -> None:
        self._note(started_at=datetime.now(UTC))
        threading.Thread(target=self._announce_start, daemon=True).start()

    def _announce_start(self) -> None:
        self.renew_record()
        with contextlib.suppress(MlebenchError):  # whoever needs the data will fetch it
            upcoming: CompetitionRef | None = self._ask("started", self._record.slot)
            if upcoming:
                prefetch(upcoming.load(self._folder), self._job.data(), upcoming.edition)

    def _on_spend(self, spend: Spend) -> None:
        self._note(**spend.model_dump())
        if self._job.max_sweep_cost_usd:
            self._messenger.submit(self._tell_spend)

    def _tell_spend(self) -> None:
        record = self._record
        if record.charged_usd > self._told_usd and (controller := find_controller(self._job.out)):
            self._told_usd = record.charged_usd
            controller.spent.remote(record)

    def _on_snapshot(self, snapshot: Snapshot) -> None:
        saved = SavedSnapshot(snapshot=snapshot.index, **snapshot.model_dump())
        record = self._note(snapshots=[*self._record.snapshots, saved])
        # What no controller hears of is graded from the commit.
        if controller := find_controller(self._job.out):
            controller.snapshots_saved.remote(record)

    def _validate(self, path: Path) -> str | None:
        key = f"validations/{uuid.uuid4().hex}.csv"
        scratch = Store(self._artifacts.url, CONTROLLER_TIMEOUT_S)
        try:
            scratch.upload(path, key)
            reason = self._ask(
                "validate", self._record.attempt_id, self._assignment.competition, scratch, key
            )
        except InfraFault as fault:
            # A file can be what breaks a grader, so that earns no second try.
            self._is_unanswered = not isinstance(fault, GraderFault)
            raise
        finally:
            with contextlib.suppress(StoreFault):
                scratch.delete(key)
        self._is_unanswered = False
        return reason

    def _ask(self, method: str, *arguments: Any) -> Any:
        """Call the controller, whichever one has the name by now."""
        deadline = None
        while not self.stop.is_set():
            try:
                if controller := find_controller(self._job.out):
                    return ray.get(getattr(controller, method).remote(*arguments))
            except ray.exceptions.RayTaskError as error:
                raise GraderFault(error.cause) from error
            except ray.exceptions.RayError:
                pass
            deadline = deadline or time.monotonic() + CONTROLLER_TIMEOUT_S
            if time.monotonic() > deadline:
                break
            time.sleep(0.5)
        raise InfraFault("The controller does not answer.")


def _fault_of(error: Exception) -> Fault:
    if isinstance(error, SweepFault):
        return "sweep"
    is_disk_fault = isinstance(error, OSError) and error.errno in (
        errno.ENOSPC,
        errno.EDQUOT,
        errno.EROFS,
        errno.EIO,
    )
    return "node" if isinstance(error, NodeFault) or is_disk_fault else "other"
