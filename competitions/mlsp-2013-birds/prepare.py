"""Keeps the labelled recordings under new numbers, and hides the labels of a fifth."""

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.splits import permutation

ROOT = "mlsp_contest_dataset.zip!mlsp_contest_dataset/"
LABELS = "essential_data/rec_labels_test_hidden.txt"
SPECIES = 19


def prepare(job: Job) -> None:
    folds = job.read(ROOT + "essential_data/CVfolds_2.txt")
    numbers = {old: new for new, old in enumerate(folds.loc[folds["fold"] == 0, "rec_id"])}
    count = len(numbers)
    test = set(permutation(count, job.rule.seed)[: round(job.rule.test_size * count)].tolist())
    job.parts["folds"] = pd.DataFrame(
        {"rec_id": range(count), "fold": [int(n in test) for n in range(count)]}
    )

    names = job.read(ROOT + "essential_data/rec_id2filename.txt")
    names = names[names["rec_id"].isin(numbers)]
    job.expect(len(names) == count, "rec_id2filename.txt does not name each recording once")
    job.parts["names"] = names.assign(rec_id=names["rec_id"].map(numbers))
    for name in names["filename"]:
        place_recording(job, name)

    def kept_lines(name: str) -> list[tuple[int, str]]:
        lines = [line.partition(",") for line in job.source(ROOT + name).read_text("utf-8").splitlines()[1:]]
        return [(numbers[int(old)], rest) for old, _, rest in lines if int(old) in numbers]

    shown, answers = ["rec_id,[labels]\n"], []
    for number, labels in kept_lines(LABELS):
        if number in test:
            present = {int(label) for label in labels.split(",") if label}
            answers += [(100 * number + species, int(species in present)) for species in range(SPECIES)]
            labels = "?"
        shown.append(f"{number},{labels}\n" if labels else f"{number}\n")
    job.write_text(f"public/{LABELS}", "".join(shown))
    job.parts["answers"] = pd.DataFrame(answers, columns=["Id", "Probability"])

    for stem in ("histogram_of_segments", "segment_features", "segment_rectangles"):
        name = f"supplemental_data/{stem}.txt"
        rows = "".join(f"{number},{rest}\n" for number, rest in kept_lines(name))
        job.write_text(f"public/{name}", "rec_id,[histogram of segment features]\n" + rows)


def place_recording(job: Job, name: str) -> None:
    pictures = ["spectrograms", "filtered_spectrograms", "supervised_segmentation"]
    if (job.source(ROOT) / f"supplemental_data/segmentation_examples/{name}.bmp").exists():
        pictures.append("segmentation_examples")
    files = [f"supplemental_data/{folder}/{name}.bmp" for folder in pictures]
    for file in (f"essential_data/src_wavs/{name}.wav", *files):
        job.place(ROOT + file, f"public/{file}")
