"""Draws the training studies so that they hold their share of the boxes and of the segmentations."""

import random

from mlebench_ray.datasets.recipes.job import Job

STUDY = "StudyInstanceUID"


def prepare(job: Job) -> None:
    table = job.read()
    boxes = job.read("train_bounding_boxes.csv", columns=(STUDY, "x", "y", "width", "height", "slice_number"))
    boxed, segmented = set(boxes[STUDY]), {path.stem for path in job.listing("segmentations", "*.nii")}
    draws = random.Random(job.rule.seed)

    def topped_up(drawn: list[str], candidates: list[str], whole: int) -> list[str]:
        return drawn + draws.sample(candidates, round(whole * job.rule.train_size) - len(drawn))

    with_both = topped_up([], sorted(boxed & segmented), len(boxed & segmented))
    with_masks = topped_up(with_both, sorted(segmented - boxed), len(segmented))
    with_boxes = topped_up(with_both, sorted(boxed - segmented), len(boxed))
    annotated = {*with_masks, *with_boxes}
    others = [study for study in table[STUDY] if study not in annotated]
    _, test = job.divide(table, ~table[STUDY].isin(topped_up(list(annotated), others, len(table))))
    job.parts["boxes"] = boxes[boxes[STUDY].isin(with_boxes)]
    job.parts["long"] = test.melt(STUDY, var_name="prediction_type", value_name="fractured")
    job.folder("public/segmentations")
    for study in with_masks:
        job.place(f"segmentations/{study}.nii", "public/segmentations/")
