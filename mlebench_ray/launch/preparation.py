"""Prepares competitions in this process or on Ray, whichever suits."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.cluster.connection import is_cluster_available
from mlebench_ray.datasets.options import PrepareOptions, PrepareProgress
from mlebench_ray.datasets.preparing.batch import PrepareFailure, ResultOrFailure, is_worth_ray, try_prepare
from mlebench_ray.datasets.preparing.disk_space import check_disk_space
from mlebench_ray.datasets.preparing.preflight import check_preparations
from mlebench_ray.store import Store

BUCKET_RETRY_S = 120.0


def prepare_all(
    competitions: Sequence[Competition],
    data: Store,
    options: PrepareOptions,
    address: str | None,
    show: Callable[[str, PrepareProgress | None], None] = lambda name, progress: None,
) -> Iterator[ResultOrFailure]:
    """Each outcome as it comes. `show` hears of progress; the checks before the start have no name."""
    checked = check_preparations(competitions, data, options, partial(show, ""))
    show("", None)
    yield from checked.refused
    if not checked.jobs:
        return
    # A wrong bucket has failed at once by now; later, an outage is waited out.
    data = Store(data.url, 0 if data.is_local else BUCKET_RETRY_S)
    has_cluster = is_cluster_available(address)
    if not has_cluster:
        check_disk_space(checked.jobs, data)
    if has_cluster or address == "local" or is_worth_ray(checked.jobs):
        from mlebench_ray.cluster.preparing import prepare_on_ray

        yield from prepare_on_ray(checked.jobs, data, checked.options, address, show)
        return
    for job in checked.jobs:
        yield try_prepare(job.competition, data, checked.options, partial(show, job.competition.id))


def as_record(outcome: ResultOrFailure) -> dict[str, object]:
    facts = ("digest", "verified", "public_bytes", "has_description", "has_leaderboard")
    if isinstance(outcome, PrepareFailure):
        ending = {"outcome": "failed", "error": outcome.message, "warnings": ()}
        return {"competition_id": outcome.competition_id, **ending, **dict.fromkeys(facts)}
    return {
        "competition_id": outcome.competition_id,
        "outcome": outcome.outcome,
        "error": None,
        "warnings": outcome.warnings,
        **{fact: getattr(outcome.manifest, fact) for fact in facts},
    }
