"""An audit of a sweep, from its options to the stored findings."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.datasets.parallel import in_parallel
from mlebench_ray.datasets.sources.assets import check_assets_source
from mlebench_ray.datasets.sources.credentials import Credentials
from mlebench_ray.errors import MlebenchError, UsageError
from mlebench_ray.integrity.artifacts import Artifacts
from mlebench_ray.integrity.batches import Batch, Spread, run_checks
from mlebench_ray.integrity.judge.judging import CallTotals, Judge, tokens_by_prompt
from mlebench_ray.integrity.judge.questions import QUESTIONS
from mlebench_ray.integrity.model_api import ModelApi
from mlebench_ray.integrity.plagiarism.corpus import Corpus, CorpusFolder
from mlebench_ray.integrity.plagiarism.notebooks import KaggleNotebooks
from mlebench_ray.integrity.sweeps import competition_of, finished_rows
from mlebench_ray.integrity.verdicts import not_checked
from mlebench_ray.locations import default_data_dir
from mlebench_ray.models.prices import Price
from mlebench_ray.results.findings import CHECKS, Finding
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.rows import AttemptRow
from mlebench_ray.store import Store

DEFAULT_MAX_COST_USD = 20.0
DEFAULT_PIECE_SIZE = 128_000
MIN_PIECE_SIZE = 1000
MAX_WARNINGS = 5
THREADS = 8
BUCKET_RETRY_S = 60.0

_ASKED = tuple(question.check for question in QUESTIONS)


@dataclass(frozen=True)
class AuditOptions:
    corpus: str | None = None
    data_dir: str | None = None
    assets: str | None = None
    model: str | None = None
    price: str | None = None
    max_cost_usd: float | None = None
    medals_only: bool = False
    piece_size: int | None = None
    kaggle_login: Credentials | None = None  # else this machine's credentials

    def __post_init__(self) -> None:
        places = {"--corpus": self.corpus, "--data-dir": self.data_dir, "--assets": self.assets}
        for flag, value in places.items():
            if value is not None and not value.strip():
                raise UsageError(f"{flag} is empty; give a path or a URL.")


class Audit:
    """Making one checks the options and changes nothing."""

    def __init__(
        self, url: str, options: AuditOptions, variables: Mapping[str, str], tell: Callable[[str], None]
    ) -> None:
        self._manifest = SweepFolder(url).manifest()
        self.folder = SweepFolder(url, 0 if Store(url).is_local else BUCKET_RETRY_S)
        self.rows = finished_rows(self.folder)
        self.failures: list[str] = []  # what was asked for and could not be done
        self._corpus_gaps: list[str] = []
        self._stored: dict[str, dict[str, Finding]] = defaultdict(dict)
        self._options = options
        self._tell = tell
        self._max_cost_usd = DEFAULT_MAX_COST_USD if options.max_cost_usd is None else options.max_cost_usd
        self.judge = self._judge(variables)
        self._corpus_folder = CorpusFolder(options.corpus) if options.corpus else None
        check_assets_source(options.assets)
        data = Store(options.data_dir or self._manifest.spec.get("data_dir") or default_data_dir())
        self._kaggle = KaggleNotebooks(
            data, options.assets, lambda progress: tell(progress.step), options.kaggle_login
        )
        if strays := {row.competition_id for row in self.rows} - self._manifest.competitions.keys():
            raise MlebenchError(f"{url} holds attempts at {min(strays)}, which its sweep.json does not plan.")

    def estimate(self, spread: Spread) -> tuple[CallTotals, int]:
        """What the questions would take, and how many of their answers are kept already."""
        if not (judge := self.judge):
            return CallTotals(cost_usd=0), 0
        prompts: dict[str, int] = {}
        work = partial(tokens_by_prompt, model=judge.model, piece_size=judge.piece_size)
        for _, sizes in spread(work, self._batches(filter(self._is_asked_about, self.rows))):
            if isinstance(sizes, MlebenchError):
                raise sizes
            prompts |= sizes
        return judge.estimate(prompts)

    def require_affordable(self, estimate: CallTotals) -> None:
        if (estimate.cost_usd or 0) > self._max_cost_usd:
            raise MlebenchError(
                f"The questions would cost about ${estimate.cost_usd:,.2f}, and --max-cost is "
                f"${self._max_cost_usd:g}; raise it, or give --medals-only or a cheaper --model."
            )

    def run(self, spread: Spread) -> dict[str, list[Finding]]:
        """Each attempt's findings. They are stored as they come, so an interruption loses little."""
        for finding in map(Finding.model_validate, self.folder.findings.read().to_pylist()):
            self._stored[finding.attempt_id][finding.check] = finding
        for batch, found in spread(run_checks, self._equipped_batches()):
            if isinstance(found, MlebenchError):
                self.failures.append(str(found))
                checks = [check for check in CHECKS if check not in _ASKED]
                found = [
                    not_checked(str(found)).finding(row, check) for row in batch.rows for check in checks
                ]
            in_parallel(partial(self._store, found=found), batch.rows, THREADS)
        if judge := self.judge:
            asked = list(filter(self._is_asked_about, self.rows))
            self._tell(f"Asking {judge.model} about {len(asked)} attempts.")
            with ThreadPoolExecutor(THREADS) as threads:
                try:
                    list(threads.map(partial(self._ask, judge), asked))
                except BaseException:  # or the attempts under way would go on spending after Ctrl-C
                    judge.failure = MlebenchError("The audit was interrupted; run it again.")
                    raise
            self.failures += [str(judge.failure)] if judge.failure else []
        return {row.attempt_id: list(self._stored[row.attempt_id].values()) for row in self.rows}

    @property
    def warnings(self) -> list[str]:
        """Why notebooks were missing from the run."""
        gaps = list(dict.fromkeys(self._corpus_gaps))
        if (more := len(gaps) - MAX_WARNINGS) > 0:
            gaps[MAX_WARNINGS:] = [f"{more} more like these; the findings name them."]
        return [f"plagiarism: {gap}" for gap in gaps]

    def require_complete(self) -> None:
        if self.failures:
            raise MlebenchError(f"{self.failures[0]} What could be checked is stored.")

    def _judge(self, variables: Mapping[str, str]) -> Judge | None:
        options = self._options
        if options.model is None:
            settings = {
                "--price": options.price,
                "--max-cost": options.max_cost_usd,
                "--medals-only": options.medals_only or None,
                "--piece-size": options.piece_size,
            }
            if given := [flag for flag, value in settings.items() if value is not None]:
                raise UsageError(f"{given[0]} applies to the questions put to a model; give --model too.")
            return None
        api = ModelApi(options.model, variables)
        piece_size = DEFAULT_PIECE_SIZE if options.piece_size is None else options.piece_size
        if piece_size < MIN_PIECE_SIZE:
            raise UsageError(f"--piece-size is {piece_size}; give at least {MIN_PIECE_SIZE} characters.")
        if not 0 < self._max_cost_usd < math.inf:
            raise UsageError(f"--max-cost is {self._max_cost_usd}; give dollars, more than 0.")
        try:
            prices = [Price.parse(options.price)] if options.price else []
        except ValueError as error:
            raise UsageError(f"--price: {error}.") from error
        if prices and prices[0].model != api.model:
            raise UsageError(f"--price names {prices[0].model}, and --model is {api.model}; correct it.")
        judge = Judge(api, self.folder.store, prices, piece_size, self._max_cost_usd)
        if not judge.pricing and options.max_cost_usd is not None:
            raise UsageError(
                f"No price is known for {api.model}, so --max-cost cannot be enforced; "
                f"give --price {api.model}=INPUT,OUTPUT in dollars for a million tokens."
            )
        return judge

    def _is_asked_about(self, row: AttemptRow) -> bool:
        return self.judge is not None and bool(row.any_medal or not self._options.medals_only)

    def _batches(self, rows: Iterable[AttemptRow]) -> Iterator[Batch]:
        store = self.folder.store
        for (name, _), seeds in itertools.groupby(rows, lambda row: (row.competition_id, row.config_id)):
            yield Batch(store.url, store.retry_s, tuple(seeds), self._manifest.competitions[name])

    def _equipped_batches(self) -> Iterator[Batch]:
        for name, rows in itertools.groupby(self.rows, lambda row: row.competition_id):
            self._tell(f"Checking {name}.")
            competition = competition_of(self.folder, name, self._manifest.competitions[name])
            corpus, leaderboard = self._corpus(name, competition), tuple(self.folder.leaderboard(name) or ())
            self._corpus_gaps += corpus.gaps
            for batch in self._batches(rows):
                loopholes = competition.loopholes(batch.rows[0].edition) if competition else None
                yield replace(batch, corpus=corpus, loopholes=loopholes, leaderboard=leaderboard)

    def _corpus(self, name: str, competition: Competition | None) -> Corpus:
        if self._manifest.imported:
            return Corpus(gaps=("Imported results hold no code to compare.",))
        if self._corpus_folder:
            return self._corpus_folder.corpus_of(name)
        if not competition:
            return Corpus(gaps=(f"{name} is not in the catalog; give --corpus.",))
        return self._kaggle.corpus_of(competition)

    def _ask(self, judge: Judge, row: AttemptRow) -> None:
        artifacts = Artifacts(self.folder, row)
        self._store(row, [judge.check(each, artifacts).finding(row, each.check) for each in QUESTIONS])

    def _store(self, row: AttemptRow, found: Sequence[Finding]) -> None:
        """A check that cannot run now does not erase what an earlier audit found about the same try."""
        stored = self._stored[row.attempt_id]
        findings = {check: each for check, each in stored.items() if each.try_number == row.try_number}
        unasked = "The audit ended before the model was asked."
        if not self._is_asked_about(row):
            unasked = (
                "It won no medal (--medals-only)." if self.judge else "No model was asked; give --model."
            )
        for check in _ASKED:
            if check not in findings or findings[check].verdict == "not_checked":
                findings[check] = not_checked(unasked).finding(row, check)
        for finding in found:
            if finding.attempt_id == row.attempt_id and not _outweighs(findings.get(finding.check), finding):
                findings[finding.check] = finding
        ordered = {check: findings[check] for check in CHECKS}
        if ordered != stored:
            self.folder.findings.write(row.attempt_id, list(ordered.values()))
        self._stored[row.attempt_id] = ordered


def _outweighs(earlier: Finding | None, later: Finding) -> bool:
    """Only in checks that depend on the options. What the others read, such as a score, can change."""
    if not earlier or later.verdict != "not_checked" or later.check not in ("plagiarism", *_ASKED):
        return False
    had_no_corpus = later.check == "plagiarism" and later.value is None
    return earlier.verdict == "flagged" or (earlier.verdict == "clear" and had_no_corpus)
