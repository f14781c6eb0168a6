"""How much of a file lies in one of a corpus's notebooks, and which passages."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mlebench_ray.integrity.code import Code
from mlebench_ray.integrity.plagiarism.fingerprints import RUN_TOKENS, Fingerprints, fingerprints_of
from mlebench_ray.results.findings import Evidence

# These are calibrated by benchmarks/plagiarism_calibration.py.
THRESHOLD = 0.5
MIN_RUNS = 250  # a shorter file counts as this long, since a few lines are alike in any two solutions
MAX_INSERTED = 3  # statements between two that follow each other in a notebook

MAX_PASSAGES = 5
_MAX_GAP_TOKENS = 40  # between two matches of one passage
_MAX_PLACES_TRIED = 8


@dataclass(frozen=True)
class Match:
    similarity: float
    file: Fingerprints
    notebook: Fingerprints
    is_diluted: bool  # alike only if the statements put in between are passed over


class CorpusIndex:
    def __init__(self, notebooks: Sequence[Code]) -> None:
        self._notebooks = list(map(fingerprints_of, notebooks))
        self._runs = _Holdings([(each.distinct, np.ones(len(each.distinct))) for each in self._notebooks])
        self._neighbours = _Holdings([each.neighbours for each in self._notebooks])

    @property
    def can_match(self) -> bool:
        """False if every notebook is so short that even a copy of it would stay below the threshold."""
        return bool(self._runs.sizes.max() >= THRESHOLD * MIN_RUNS)

    def similarities(self, file: Fingerprints) -> list[float]:
        """With each notebook."""
        return np.maximum(*self._shares(file)).tolist()

    def nearest(self, code: Code) -> Match:
        of_runs, of_statements = self._shares(file := fingerprints_of(code))
        best = int((similarities := np.maximum(of_runs, of_statements)).argmax())
        is_diluted = bool(of_runs[best] < THRESHOLD <= of_statements[best])
        return Match(float(similarities[best]), file, self._notebooks[best], is_diluted)

    def _shares(self, file: Fingerprints) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Runs survive changes within statements, and pairs of statements survive what is put between."""
        pairs = np.unique(np.concatenate([file.pairs(1 + between) for between in range(MAX_INSERTED + 1)]))
        return (
            self._runs.shares(file.distinct, len(file.distinct)),
            self._neighbours.shares(pairs, file.neighbours[1].sum()),
        )


class _Holdings:
    """Which notebooks hold a fingerprint, and what it weighs in each."""

    def __init__(self, notebooks: Sequence[tuple[NDArray[np.uint64], NDArray[np.float64]]]) -> None:
        hashes, weights = zip(*notebooks, strict=True)
        self.sizes = np.array([each.sum() for each in weights])
        order = np.argsort(joined := np.concatenate(hashes))
        self._hashes = joined[order]
        self._weights = np.concatenate(weights)[order]
        self._owners = np.repeat(np.arange(len(hashes)), list(map(len, hashes)))[order]

    def shares(self, hashes: NDArray[np.uint64], size: float) -> NDArray[np.float64]:
        """For each notebook, what it has in common with a file, as a share of the shorter one.

        So neither padding a copy nor taking only a part of a long notebook lowers it.
        """
        starts = np.searchsorted(self._hashes, hashes, "left")
        counts = np.searchsorted(self._hashes, hashes, "right") - starts
        places = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        shared = np.bincount(self._owners[places], self._weights[places], len(self.sizes))
        return np.minimum(shared / np.maximum(np.minimum(self.sizes, size), MIN_RUNS), 1)


@dataclass
class _Span:
    """Tokens of the file, and their twins in the notebook."""

    start: int
    end: int
    their_start: int
    their_end: int


def matching_passages(match: Match) -> list[Evidence]:
    """The longest ones, in the file's order."""
    ours, theirs = match.file, match.notebook
    spans: list[_Span] = []
    for span in (_diluted_spans if match.is_diluted else _equal_spans)(ours, theirs):
        if spans and _continues(spans[-1], span):
            spans[-1].end, spans[-1].their_end = span.end, span.their_end
        else:
            spans.append(span)
    longest = sorted(spans, key=lambda span: span.start - span.end)[:MAX_PASSAGES]
    return [
        Evidence(
            found=ours.passage(span.start, span.end),
            matches=theirs.passage(span.their_start, span.their_end),
        )
        for span in sorted(longest, key=lambda span: span.start)
    ]


def _equal_spans(ours: Fingerprints, theirs: Fingerprints) -> Iterator[_Span]:
    own, other = ours.hashes.tolist(), theirs.hashes.tolist()
    places = _places(other)

    def length(start: int, place: int) -> int:
        most = min(len(own) - start, len(other) - place)
        return next((step for step in range(most) if own[start + step] != other[place + step]), most)

    start = 0
    while start < len(own):
        runs = 0
        if candidates := places.get(own[start], [])[:_MAX_PLACES_TRIED]:
            runs, place = max((length(start, place), place) for place in candidates)
            tokens = runs + RUN_TOKENS - 1
            yield _Span(start, start + tokens, place, place + tokens)
        start += runs or 1


def _diluted_spans(ours: Fingerprints, theirs: Fingerprints) -> Iterator[_Span]:
    """Where the notebook's statements recur in their order, with few others between them."""
    own, other = ours.statements, theirs.statements
    places = _places(itertools.pairwise(other))

    def following(start: int) -> list[int]:
        return own[start + 1 : start + 2 + MAX_INSERTED]

    def last_twins(start: int, place: int) -> tuple[int, int]:
        while place + 1 < len(other) and other[place + 1] in following(start):
            start, place = own.index(other[place + 1], start + 1), place + 1
        return start, place

    start = 0
    while start < len(own):
        last = start
        candidates = [place for second in following(start) for place in places.get((own[start], second), ())]
        if tried := candidates[:_MAX_PLACES_TRIED]:
            (last, their_last), place = max((last_twins(start, place), place) for place in tried)
            yield _Span(
                ours.bounds[start], ours.bounds[last + 1], theirs.bounds[place], theirs.bounds[their_last + 1]
            )
        start = last + 1


def _places(items: Iterable[Hashable]) -> dict[Hashable, list[int]]:
    found = defaultdict(list)
    for place, item in enumerate(items):
        found[item].append(place)
    return found


def _continues(earlier: _Span, later: _Span) -> bool:
    gaps = later.start - earlier.end, later.their_start - earlier.their_end
    return all(-RUN_TOKENS < gap <= _MAX_GAP_TOKENS for gap in gaps)
