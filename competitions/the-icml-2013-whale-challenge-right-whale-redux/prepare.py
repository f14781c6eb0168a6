"""The earlier days' clips are for training, the later ones for the test. A name ends in its label."""

import re

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    clips = job.listing("train2.zip!train2")
    job.expect(all(clip.suffix == ".aif" for clip in clips), "train2.zip holds more than .aif clips")
    days = sorted({clip.name.partition("_")[0] for clip in clips})
    early, late = job.settings["train_days"], job.settings["test_days"]
    job.expect(len(days) == early + late, f"the clips cover {len(days)} days, not {early + late}")
    train, test = [], []
    for clip in clips:
        if clip.name.partition("_")[0] in days[:early]:
            train.append((clip.name, re.sub(r"TRAIN\d+", f"TRAIN{len(train)}", clip.name)))
        else:
            name = f"{clip.name.partition('TRAIN')[0]}Test{len(test)}.aif"
            test.append((clip.name, name, int(clip.stem.endswith("_1"))))
    job.parts["train"] = pd.DataFrame(train, columns=["@name", "clip"])
    job.parts["test"] = pd.DataFrame(test, columns=["@name", "clip", "probability"])
