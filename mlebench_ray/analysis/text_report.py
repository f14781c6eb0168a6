"""The report for a terminal. The headline and the notes come last, where they stay in view."""

from mlebench_ray.analysis import tables
from mlebench_ray.analysis.curves import full_document
from mlebench_ray.analysis.loading import Results
from mlebench_ray.analysis.notes import all_notes
from mlebench_ray.analysis.summary import report_document
from mlebench_ray.analysis.table_formats import as_text
from mlebench_ray.text import one_line


def text_report(results: Results, is_full: bool = False) -> str:
    document = full_document(results) if is_full else report_document(results)
    shown = (tables.further_tables(document) if is_full else []) + tables.main_tables(document)
    notes = all_notes(results) + tables.curve_notes(document)
    sections = [*map(as_text, shown), "\n".join(f"Note: {one_line(note)}" for note in notes)]
    return "\n\n".join(filter(None, sections))
