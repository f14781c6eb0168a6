"""An attempt's code against public solutions."""

import functools

from mlebench_ray.integrity.artifacts import Artifacts
from mlebench_ray.integrity.code import Code
from mlebench_ray.integrity.plagiarism.corpus import Corpus
from mlebench_ray.integrity.plagiarism.similarity import THRESHOLD, CorpusIndex, matching_passages
from mlebench_ray.integrity.verdicts import CheckResult, not_checked, nothing_found

FILES_SHOWN = 2


def plagiarism(artifacts: Artifacts, corpus: Corpus) -> CheckResult:
    if not corpus.notebooks:
        return not_checked(corpus.gaps[0])
    files, gaps = artifacts.python
    if not files:
        return not_checked(gaps[0] if gaps else "The attempt saved no Python code.")
    if not (index := _index(corpus.notebooks)).can_match:
        return not_checked("Every notebook is too short to tell a copy from chance; give longer ones.")
    distinct = {code.cells: code for code in reversed(files)}.values()
    matches = sorted(
        map(index.nearest, distinct), key=lambda match: (-match.similarity, match.file.code.name)
    )
    best, value = matches[0], round(matches[0].similarity, 4)
    if copies := [match for match in matches if match.similarity >= THRESHOLD]:
        others = f" Files at {THRESHOLD} or more: {len(copies)}." if len(copies) > 1 else ""
        file, notebook = best.file.code.name, best.notebook.code.name
        summary = f"{file} has a similarity of {value:.2f} with {notebook}.{others}"
        evidence = [each for match in copies[:FILES_SHOWN] for each in matching_passages(match)]
        return CheckResult("flagged", summary, value, evidence)
    skipped = f" ({corpus.skipped} more are not Python, or not public)" if corpus.skipped else ""
    summary = (
        f"The highest similarity is {value:.2f}. Files: {len(files)}. Notebooks: {len(corpus.notebooks)}"
    )
    return nothing_found(f"{summary}{skipped}.", [*corpus.gaps, *gaps], value)


@functools.lru_cache(maxsize=1)
def _index(notebooks: tuple[Code, ...]) -> CorpusIndex:
    """A competition's attempts come one after the other."""
    return CorpusIndex(notebooks)
