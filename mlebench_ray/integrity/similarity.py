"""How much of a file lies in one of a corpus's notebooks, and which passages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mlebench_ray.integrity.code import Code
from mlebench_ray.integrity.fingerprints import RUN_TOKENS, Fingerprints, fingerprints_of
from mlebench_ray.results.findings import Evidence

# Both are calibrated by benchmarks/plagiarism_calibration.py.
THRESHOLD = 0.5
MIN_RUNS = 250  # a shorter file counts as this long, since a few lines are alike in any two solutions

MAX_PASSAGES = 5
_MAX_GAP_TOKENS = 40  # between two matches of one passage
_MAX_PLACES_TRIED = 8


@dataclass(frozen=True)
class Match:
    similarity: float
    file: Fingerprints
    notebook: Fingerprints


class Index:
    def __init__(self, notebooks: Sequence[Code]) -> None:
        self._notebooks = list(map(fingerprints_of, notebooks))
        runs = [notebook.distinct for notebook in self._notebooks]
        self._sizes = np.array([len(each) for each in runs])
        hashes = np.concatenate(runs)
        order = np.argsort(hashes)
        self._hashes = hashes[order]
        self._owners = np.repeat(np.arange(len(runs)), self._sizes)[order]

    @property
    def can_match(self) -> bool:
        """False if every notebook is so short that even a copy of it would stay below the threshold."""
        return bool(self._sizes.max() >= THRESHOLD * MIN_RUNS)

    def similarities(self, file: Fingerprints) -> list[float]:
        """For each notebook, the runs that both have, as a share of those of the shorter one.

        So neither padding a copy nor taking only a part of a long notebook lowers it.
        """
        runs = file.distinct
        starts = np.searchsorted(self._hashes, runs, "left")
        counts = np.searchsorted(self._hashes, runs, "right") - starts
        places = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        shared = np.bincount(self._owners[places], minlength=len(self._notebooks))
        return (shared / np.maximum(np.minimum(self._sizes, len(runs)), MIN_RUNS)).tolist()

    def nearest(self, code: Code) -> Match:
        similarities = self.similarities(file := fingerprints_of(code))
        best = max(similarities)
        return Match(best, file, self._notebooks[similarities.index(best)])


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
    for span in _equal_spans(ours, theirs):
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

    def length(start: int, place: int) -> int:
        most = min(len(own) - start, len(other) - place)
        return next((step for step in range(most) if own[start + step] != other[place + step]), most)

    start = 0
    while start < len(own):
        runs = 0
        if candidates := theirs.places.get(own[start], [])[:_MAX_PLACES_TRIED]:
            runs, place = max((length(start, place), place) for place in candidates)
            tokens = runs + RUN_TOKENS - 1
            yield _Span(start, start + tokens, place, place + tokens)
        start += runs or 1


def _continues(earlier: _Span, later: _Span) -> bool:
    gaps = later.start - earlier.end, later.their_start - earlier.their_end
    return all(-RUN_TOKENS < gap <= _MAX_GAP_TOKENS for gap in gaps)
