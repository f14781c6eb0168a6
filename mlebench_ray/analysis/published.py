"""The benchmark's splits and the figures on its public leaderboard."""

import csv
from importlib import resources

from mlebench_ray.analysis.entry import Entry
from mlebench_ray.analysis.estimators import Estimate

CREDIT = "Published figures: the MLE-bench leaderboard (openai/mle-bench, commit 783b15af7740)."
LEADERBOARD_SPLITS = {"low": "Low (lite)", "medium": "Medium", "high": "High", "split75": "All"}
SPLIT_SIZES = {"low": 22, "medium": 38, "high": 15, "split75": 75, "dev": 7, "systemcard": 30}


def published_figures(split: str) -> dict[str, Estimate]:
    """The share of attempts with any medal by experiment, best first."""
    lines = resources.files(__package__).joinpath("published.csv").read_text("utf-8").splitlines()
    figures = {
        row["experiment"]: Estimate(float(row[f"{split}_mean"]) / 100, float(row[f"{split}_sem"]) / 100)
        for row in csv.DictReader(line for line in lines if not line.startswith("#"))
    }
    return dict(sorted(figures.items(), key=lambda item: -item[1].mean))


def members(entry: Entry, split: str) -> list[str]:
    """The entry's competitions in a split. A user's own folder cannot join one of the benchmark's."""
    return [
        name
        for name, record in entry.competitions.items()
        if split in record.splits and (record.is_built_in or split not in SPLIT_SIZES)
    ]


def is_whole(entry: Entry, split: str) -> bool:
    return len(members(entry, split)) == SPLIT_SIZES.get(split)
