"""A clip's folder is its label."""

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job

AUDIO = "train.7z!train/audio"


def prepare(job: Job) -> None:
    root = job.source(AUDIO)
    clips = sorted(job.listing(AUDIO, "**/*.wav"), key=lambda path: f"{path.parent.name}_{path.name}")
    rows = [(clip.relative_to(root).as_posix(), clip.parent.name) for clip in clips]
    _, test = job.split(pd.DataFrame(rows, columns=["path", "label"]))
    job.parts["test"] = test.assign(number=range(len(test)))
