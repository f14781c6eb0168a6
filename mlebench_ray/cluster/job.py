"""The values that the controller, its slots and its graders pass to each other."""

import contextlib
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.actor import ActorHandle

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.cluster.capacity import Capacity
from mlebench_ray.cluster.connection import NAMESPACE
from mlebench_ray.cluster.node_checks import NodeEnvironment
from mlebench_ray.datasets.layout.manifest import NotPrepared, read_manifest, require_prepared
from mlebench_ray.errors import InfraFault
from mlebench_ray.plan.configuration import Attempt, Resources, short_hash
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.manifest import CompetitionRecord
from mlebench_ray.results.tries import Try
from mlebench_ray.store import Store
from mlebench_ray.store.lease import Lease

# A finished attempt may have cost a day, so the store gets long to come back.
RESULTS_RETRY_S = 30 * 60
DATA_RETRY_S = 5 * 60


def controller_name(out: str) -> str:
    return f"sweep-{short_hash(out)}"


def find_controller(out: str) -> ActorHandle | None:
    with contextlib.suppress(ValueError):
        return ray.get_actor(controller_name(out), NAMESPACE)
    return None


@dataclass(frozen=True)
class Launch:
    """One launch. Ray keeps it in memory to restart the controller, but only while it is under 100 KB,
    so the plan itself stays in `sweep.json`."""

    out: str
    data_dir: str
    lease: Lease
    capacity: Capacity  # without its live nodes
    environment: NodeEnvironment
    is_embedded: bool
    regrade: bool = False
    sandbox: str = "auto"
    allow_privileged: bool = False
    snapshot_every_s: float | None = None
    max_concurrent: int | None = None
    max_cost_usd: float | None = None  # of one attempt
    max_sweep_cost_usd: float | None = None
    memory: dict[Resources, int | None] = field(default_factory=dict)  # what a slot reserves
    secrets: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return controller_name(self.out)

    def folder(self) -> SweepFolder:
        return SweepFolder(self.out, RESULTS_RETRY_S)

    def data(self) -> Store:
        return Store(self.data_dir, DATA_RETRY_S)


@dataclass(frozen=True)
class CompetitionRef:
    id: str
    edition: str
    record: CompetitionRecord

    def load(self, folder: SweepFolder) -> Competition:
        return folder.competition(self.id, self.record)

    def require_same_data(self, competition: Competition, data: Store) -> None:
        """Against other answers, a sound submission would be invalid."""
        launched_on = self.record.data_digests.get(self.edition)
        manifest = read_manifest(competition, data, self.edition)
        if not launched_on or not manifest or manifest.digest == launched_on:
            return
        with contextlib.suppress(NotPrepared):  # files added by hand count in the one digest only
            if require_prepared(competition, data, self.edition).digest == launched_on:
                return
        raise InfraFault(
            f"{self.id} in {data} has changed since this sweep began; restore it or choose another --out."
        )


@dataclass(frozen=True)
class Assignment:
    attempt: Attempt
    record: Try
    competition: CompetitionRef
    agent_settings: dict[str, Any]
    allowance_usd: float | None  # what is left of the sweep's cap


@dataclass(frozen=True)
class Placement:
    node_id: str
    cached: set[str]  # the competitions whose data the node holds
