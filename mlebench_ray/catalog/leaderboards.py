"""The scores on a competition's leaderboard. Medals need only its thresholds; percentiles need these."""

import csv
import io
import math

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.errors import MlebenchError
from mlebench_ray.store import Store

LEADERBOARD = "leaderboard.csv"


def asset_key(competition: Competition, name: str) -> str:
    """Where `prepare` keeps a leaderboard, description or instructions, within the data folder."""
    return f"{competition.id}/assets/{name}"


def leaderboard_scores(competition: Competition, data: Store) -> list[float] | None:
    """Best first, from the competition's own folder or else the data folder. None if neither has them."""
    for store, key in ((Store(competition.folder), LEADERBOARD), (data, asset_key(competition, LEADERBOARD))):
        try:
            rows = csv.DictReader(io.StringIO(store.read(key).decode("utf-8-sig")))
            scores = [float(row["score"]) for row in rows if row["score"]]
        except FileNotFoundError:
            continue
        except (KeyError, ValueError) as error:
            raise MlebenchError(
                f"{store.locate(key)} needs a `score` column of numbers; correct it or prepare again."
            ) from error
        return [score for score in scores if not math.isnan(score)] or None
    return None
