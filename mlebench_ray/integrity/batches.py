"""The unit of an audit's work, which any process that sees the sweep's folder can do."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from mlebench_ray.catalog.competition import Defect
from mlebench_ray.errors import MlebenchError
from mlebench_ray.integrity.artifacts import Artifacts
from mlebench_ray.integrity.plagiarism.check import plagiarism
from mlebench_ray.integrity.plagiarism.corpus import Corpus
from mlebench_ray.integrity.signals import (
    identical_submissions,
    implausible_score,
    known_leak,
    refused_network,
)
from mlebench_ray.results.findings import Finding
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.manifest import CompetitionRecord
from mlebench_ray.results.rows import AttemptRow

Result = TypeVar("Result")


@dataclass(frozen=True)
class Batch:
    """One configuration's attempts at one competition."""

    url: str
    retry_s: float
    rows: tuple[AttemptRow, ...]
    record: CompetitionRecord
    corpus: Corpus = field(default_factory=Corpus)
    loopholes: tuple[Defect, ...] | None = None
    leaderboard: tuple[float, ...] = ()

    def artifacts(self) -> Iterator[Artifacts]:
        """One at a time, so that only one attempt's text is in memory."""
        folder = SweepFolder(self.url, self.retry_s)
        return (Artifacts(folder, row) for row in self.rows)


class Spread(Protocol):
    """Does `work` for each batch, somewhere, and gives each result or failure as it comes."""

    def __call__(
        self, work: Callable[[Batch], Result], batches: Iterable[Batch]
    ) -> Iterator[tuple[Batch, Result | MlebenchError]]: ...


def in_this_process(
    work: Callable[[Batch], Result], batches: Iterable[Batch]
) -> Iterator[tuple[Batch, Result | MlebenchError]]:
    return ((batch, result_of(work, batch)) for batch in batches)


def result_of(work: Callable[[Batch], Result], batch: Batch) -> Result | MlebenchError:
    try:
        return work(batch)
    except FileNotFoundError as error:
        return MlebenchError(f"{error.filename} vanished during the audit; run it again.")
    except MlebenchError as error:
        return error


def run_checks(batch: Batch) -> list[Finding]:
    """Every check that needs no model."""
    findings = []
    for artifacts, identical in zip(
        batch.artifacts(), identical_submissions(list(batch.artifacts())), strict=True
    ):
        results = {
            "plagiarism": plagiarism(artifacts, batch.corpus),
            "refused_network": refused_network(artifacts),
            "implausible_score": implausible_score(artifacts.row, batch.record, batch.leaderboard),
            "known_leak": known_leak(artifacts, batch.loopholes),
            "identical_submission": identical,
        }
        findings += [result.finding(artifacts.row, check) for check, result in results.items()]
    return findings
