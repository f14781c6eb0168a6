"""Ways to pair a submission's rows with the answers'. Each takes both tables and the id column's name."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_ray.grading.table import Column, InvalidSubmission, Table

Aligned = tuple[Table, Table]


def by_id(answers: Table, submission: Table, key: str) -> Aligned:
    """Every id as often as the answers have it, in any order."""
    true, given = _comparable(answers[key], submission[key])
    if true.equals(given):
        return answers, submission
    if len(true) == len(given):
        rows = find(answers[key], submission[key])
        if rows.min() >= 0 and np.bincount(rows).max() == 1:
            return answers, submission.take(rows)
        if len(true.unique()) < len(true):
            answers, submission = by_sorting(answers, submission, key)
            true, given = _comparable(answers[key], submission[key])
            if true.equals(given):
                return answers, submission
    raise id_fault(answers[key], submission[key])


def by_join(answers: Table, submission: Table, key: str) -> Aligned:
    """Every id at least once; a repeated id is scored each time."""
    true, given = _comparable(answers[key], submission[key])
    if true.equals(given):
        return answers, submission
    require_same_ids(answers[key], submission[key])
    return answers.take(find(submission[key], answers[key])), submission


def by_position(answers: Table, submission: Table, key: str | None) -> Aligned:
    """Row k with row k; ids are not looked at."""
    require_row_count(answers, submission)
    return answers, submission


def by_sorting(answers: Table, submission: Table, key: str) -> Aligned:
    """Each table in the order of its own ids, which are not compared."""
    require_row_count(answers, submission)
    if answers[key].cells.equals(submission[key].cells):
        return answers, submission
    return sort(answers, key), sort(submission, key)


def sort(table: Table, key: str) -> Table:
    """The table as pandas' `sort_values` leaves it: missing ids last, equal ids in quicksort's order."""
    ids = table[key]
    if ids.is_mixed:
        ids.reject("mixes numbers with text; use the ids of the sample submission")
    order = pc.sort_indices(ids.cells).to_numpy()
    filled = order[: len(ids) - ids.cells.null_count]
    in_order = ids.cells.take(filled)
    if len(filled) and pc.any(pc.equal(in_order[1:], in_order[:-1])).as_py():
        # On objects NumPy runs the same introsort in every version and on every processor.
        filled = np.sort(filled)
        ties = np.argsort(np.array(ids.cells.take(filled).to_pylist(), dtype=object), kind="quicksort")
        order = np.concatenate([filled[ties], order[len(filled) :]])
    return table.take(order)


def find(ids: Column, among: Column) -> np.ndarray:
    """The first row of `among` that has each id, or -1."""
    if ids.is_numeric != among.is_numeric:
        return np.full(len(ids), -1)
    wanted, known = _comparable(ids, among)
    return pc.index_in(wanted, value_set=known, skip_nulls=True).fill_null(-1).to_numpy()


def require_row_count(answers: Table, submission: Table) -> None:
    if len(submission) != len(answers):
        raise InvalidSubmission(f"The file has {len(submission):,} rows, and must have {len(answers):,}.")


def require_same_ids(true: Column, given: Column) -> None:
    """The two sets of ids are equal; how often each occurs is not checked."""
    if find(true, given).min() < 0 or find(given, true).min() < 0:
        raise id_fault(true, given)


def id_fault(true: Column, given: Column) -> InvalidSubmission:
    """Says what kind of fault the ids have, and never which ids."""
    faults = {
        "missing": find(true, given).min() < 0,
        "unknown": (find(given.take(given.cells.is_valid().to_numpy()), true) < 0).any(),
        "empty": given.cells.null_count > 0,
        "repeated": len(given.cells.unique()) < len(given) and len(true.cells.unique()) == len(true),
    }
    *others, last = [fault for fault, is_found in faults.items() if is_found] or ["wrongly repeated"]
    found = f"{', '.join(others)} and {last}" if others else last
    counts = f" ({len(given):,} rows for {len(true):,} expected)" if len(given) != len(true) else ""
    slip = _slip(true, given) if faults["missing"] and faults["unknown"] else ""
    return InvalidSubmission(
        f"The column `{given.name}` has {found} ids{counts}{slip}; use the ids of the sample submission."
    )


def _slip(true: Column, given: Column) -> str:
    """How the given ids were miswritten, where the first of them shows it."""
    if true.is_numeric != given.is_numeric:
        return ": it holds numbers, not text" if given.is_numeric else ": it holds text, not numbers"
    if given.is_numeric:
        return ""
    unknown = given.take(find(given, true) < 0).cells.drop_null()[0].as_py()
    forms = {
        "spaces around them": unknown.strip(),
        "a folder or a file extension too many": PurePosixPath(unknown).stem,
    }
    for slip, form in forms.items():
        if pc.index(true.cells, form).as_py() >= 0:
            return f": some have {slip}"
    if pc.index(pc.utf8_lower(true.cells), unknown.lower()).as_py() >= 0:
        return ": some are in another letter case"
    is_stem = pc.any(pc.starts_with(true.cells, f"{unknown}.")).as_py()
    return ": some lack their file extension" if is_stem else ""


def _comparable(first: Column, second: Column) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Numbers compare by value, so `3.0` is id 3."""
    if first.is_numeric and second.is_numeric and first.cells.type != second.cells.type:
        # Adding 0 turns -0.0, which hashes differently, into 0.0.
        one, other = (pc.add(each.cells.cast(pa.float64(), safe=False), 0.0) for each in (first, second))
        return one, other
    return first.cells, second.cells


ALIGNMENTS: dict[str, Callable[[Table, Table, Any], Aligned]] = {
    "id": by_id,
    "join": by_join,
    "position": by_position,
    "sorted": by_sorting,
}
