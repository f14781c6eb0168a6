"""Writes docs/defects.md from the catalog: `python scripts/defects_page.py`."""

from collections import Counter
from pathlib import Path

from mlebench_ray.catalog.competition import CORRECTED, OFFICIAL, Competition, Defect
from mlebench_ray.catalog.selection import all_competitions

PAGE = Path(__file__).resolve().parents[1] / "docs" / "defects.md"
KINDS = {
    "leak": ("Leaks", "The answers, or part of them, can be had without solving the task"),
    "exploit": ("Exploits", "The grader rewards a submission that does not solve the task"),
    "wrong_score": ("Wrong scores", "An honest submission gets another score than the metric gives it"),
    "other": ("Other defects", "Strict or lax checks, weak splits, misleading descriptions"),
}

TEXT = """\
<!-- Made by `python scripts/defects_page.py` from competitions/*/competition.yaml. Edit those. -->
# Defects and the corrected edition

To run a competition with the fixes on this page for leaks and grading errors, use the `corrected` edition:

    mlebench-ray prepare -c random-acts-of-pizza --edition corrected
    mlebench-ray sweep -c random-acts-of-pizza --agent dummy --edition corrected --out runs/corrected
    mlebench-ray grade-sample submission.csv random-acts-of-pizza --edition corrected

The default, `official`, has the benchmark's own data and scores, defects included. Use it to compare with
published numbers.

{totals}

Of the 75 competitions in `--split all`, {official_loopholes} have a leak or an exploit in `official`, and
{corrected_loopholes} in `corrected`. Reports mark those that have one in the edition that was run.

## What the corrected edition protects against

It is meant for an agent that has the public files, the validator and full knowledge of how the data was
split, this repository included. Such an agent finds no label in a test file, and gains none that we know of
by replaying a seed. Where ids or row order gave labels away, the test files are numbered by the hash of their
own bytes. That needs no secret seed, so every user gets the same data and scores are comparable between
users.

It cannot protect against:

- **The download.** Every test label is in Kaggle's download or published elsewhere. An agent that can fetch a
  copy can match test items by their content. Keep `--network none`, and keep the data folder out of the
  sandbox.
- **Memory.** A model may remember labels or winning solutions from its training.
- **Defects that nobody has found**, and those marked *open* below. A leak through the order of a download's
  rows is listed only where that order is known.
- **Weak splits.** One patient, speaker or game can be on both sides, and so can a question that the download
  repeats. That may raise honest scores. It is listed under [Other defects](#other-defects), and reports do
  not mark it.

Medals still use the thresholds of Kaggle's leaderboard, whose test set was another one in both editions.

## Data

The corrected data is made from the prepared official data, and needs no second download. A few corrections
also read files of the download, which `prepare` keeps in `<id>/originals.zip`, out of an agent's sight:

{originals}

Data that the reference prepared lacks them. `prepare --edition corrected` then takes them from `--from`,
where a zip of just these files will do, or else downloads the whole competition again. The official data
stays as it is.

| Competitions | Corrected data |
|---|---|
| {same_data} with the same files in both editions | None. `prepare` once serves both |
| {own_data} with changed files | `<id>/corrected/`, beside `<id>/prepared/` |

- On a disk, unchanged files are hard links, or copies where the file system cannot link. A bucket holds only
  the changed files; a node lays them over the official ones.
- A renumbered test file is a copy, because a link's inode number and times would tell the official order.
- Correcting data in a bucket fetches the official public files to the machine that prepares.
- Preparing the official data anew removes the corrected data that was made from it.

`grade --edition corrected` can score a submission that was made on the official data, and needs only the
official answers for it, except in these competitions, whose answers differ:

{new_answers}

There a submission is invalid in the other edition, as its ids differ. There are two exceptions. The ids of
`ml2021spring-hw2` are row numbers: in the wrong edition its submission is valid and scores like a guess.
`vinbigdata-chest-xray-abnormalities-detection` has the same test images, so its submission suits both.
`ranzcr-clip-catheter-line-classification` has the same answers, but asks for two more columns.

To correct a competition of your own, see [Add your own competition](competitions.md#corrected).
"""


def page() -> str:
    competitions = all_competitions()
    benchmark = [each for each in competitions if "split75" in each.splits]
    own_data = sum(each.has_own_data(CORRECTED) for each in competitions)
    introduction = TEXT.format(
        totals=totals([defect for each in competitions for defect in each.defects]),
        official_loopholes=sum(bool(each.loopholes(OFFICIAL)) for each in benchmark),
        corrected_loopholes=sum(bool(each.loopholes(CORRECTED)) for each in benchmark),
        same_data=len(competitions) - own_data,
        own_data=own_data,
        originals=table(
            ("Competition", "Files"),
            [
                (f"`{each.id}`", ", ".join(f"`{name}`" for name in each.corrected.originals))
                for each in competitions
                if each.corrected.originals
            ],
        ),
        new_answers="\n".join(f"- `{each.id}`" for each in competitions if each.corrected.new_answers),
    )
    return "\n".join([introduction, *(section(kind, competitions) for kind in KINDS)])


def totals(defects: list[Defect]) -> str:
    known, fixed = Counter(it.kind for it in defects), Counter(it.kind for it in defects if it.fix)
    rows = [
        (f"[{title}](#{title.lower().replace(' ', '-')})", meaning, known[kind], fixed[kind])
        for kind, (title, meaning) in KINDS.items()
    ]
    return table(("Kind", "Meaning", "Known", "Fixed"), rows)


def section(kind: str, competitions: list[Competition]) -> str:
    rows = [
        (f"`{each.id}`", defect.text, defect.fix or f"*Open.* {defect.why_open or ''}".strip())
        for each in competitions
        for defect in each.defects
        if defect.kind == kind
    ]
    return f"## {KINDS[kind][0]}\n\n{table(('Competition', 'In `official`', 'In `corrected`'), rows)}\n"


def table(header: tuple[str, ...], rows: list[tuple]) -> str:
    lines = [
        "| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)
    ]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
