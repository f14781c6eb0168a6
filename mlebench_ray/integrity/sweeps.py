"""What the checks read from a sweep's folder, artifacts aside."""

from mlebench_ray.catalog.competition import Competition
from mlebench_ray.errors import UsageError
from mlebench_ray.results.folder import SweepFolder
from mlebench_ray.results.manifest import CompetitionRecord
from mlebench_ray.results.rows import UNFINISHED, AttemptRow


def competition_of(folder: SweepFolder, name: str, record: CompetitionRecord) -> Competition | None:
    """None for an imported result on a competition that is not in the catalog."""
    try:
        return folder.competition(name, record)
    except (UsageError, FileNotFoundError):
        return None


def finished_rows(folder: SweepFolder) -> list[AttemptRow]:
    """By competition, configuration and seed."""
    rows = [
        AttemptRow(**{column: value for column, value in row.items() if value is not None})
        for row in folder.attempts.read().to_pylist()
        if row["status"] not in UNFINISHED
    ]
    return sorted(rows, key=lambda row: (row.competition_id, row.agent, row.config_id, row.seed))
