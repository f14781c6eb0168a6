"""Hand-drawn segmentations stay for the training recordings only."""

from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    folds = job.read_cells("public/essential_data/CVfolds_2.txt")
    recordings = folds.merge(job.read_cells("public/essential_data/rec_id2filename.txt"), on="rec_id")
    for name in recordings.loc[recordings["fold"] == "1", "filename"]:
        job.remove(f"public/supplemental_data/segmentation_examples/{name}.bmp")
