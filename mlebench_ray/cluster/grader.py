"""The actor that keeps answers loaded and grades files that it is pointed to."""

import os
import threading
import time
from collections import OrderedDict

import psutil

from mlebench_ray.cluster.job import CompetitionRef, Launch
from mlebench_ray.errors import GraderFault
from mlebench_ray.grading.grader import Grader
from mlebench_ray.grading.report import GradingReport
from mlebench_ray.store import Store
from mlebench_ray.units import GIB

MAX_ANSWER_BYTES = 2 * GIB
MAX_GRADER_BYTES = 32 * GIB
MAX_SHARE_OF_NODE_MEMORY = 0.6


class GraderActor:
    def __init__(self, job: Launch) -> None:
        job.environment.apply()
        self._job = job
        self._graders: OrderedDict[tuple[str, str], Grader] = OrderedDict()
        threading.Thread(target=_exit_past_memory_limit, daemon=True).start()

    def ready(self) -> None:
        """Returns once the actor has a node."""

    def grade(self, competition: CompetitionRef, store: Store, key: str | None) -> GradingReport:
        grader = self._grader_of(competition)
        if key is None:
            return grader.grade(None)
        # The file was saved, so its absence would be our loss, not a missing submission.
        if not store.exists(key):
            raise GraderFault(f"{store.locate(key)} was saved but is gone; restore it.")
        with store.local_copy(key) as path:
            return grader.grade(path)

    def _grader_of(self, competition: CompetitionRef) -> Grader:
        key = (competition.id, competition.edition)
        if key not in self._graders:
            loaded, data = competition.load(self._job.folder()), self._job.data()
            grader = Grader(loaded, data, competition.edition)
            competition.require_same_data(loaded, data)
            self._graders[key] = grader
        self._graders.move_to_end(key)
        while (
            len(self._graders) > 1
            and sum(each.memory_bytes for each in self._graders.values()) > MAX_ANSWER_BYTES
        ):
            self._graders.popitem(last=False)
        return self._graders[key]


def _exit_past_memory_limit() -> None:
    limit = min(MAX_GRADER_BYTES, psutil.virtual_memory().total * MAX_SHARE_OF_NODE_MEMORY)
    process = psutil.Process()
    while process.memory_info().rss < limit:
        time.sleep(0.2)
    os._exit(1)
