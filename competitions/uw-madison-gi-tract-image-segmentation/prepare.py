"""Tests on whole cases, and on the later days of the other cases."""

from collections import defaultdict

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    table = job.read()
    scans = [name.split("_") for name in table["id"]]
    days = defaultdict(set)
    for case, day, *_ in scans:
        days[case].add(day)
    train_cases, test_cases = job.split_list(list(days))
    test_days = {(case, day) for case in test_cases for day in days[case]}
    for case in test_cases:
        job.place(f"train/{case}", "public/test/")
    for case in train_cases:
        later = sorted(days[case], key=lambda day: int(day.removeprefix("day")))[job.settings["train_days"] :]
        test_days |= {(case, day) for day in later}
        job.place(f"train/{case}", "public/train/", without=[f"{case}_{day}" for day in later])
        for day in later:
            job.place(f"train/{case}/{case}_{day}", f"public/test/{case}/")

    images = defaultdict(list)
    for case, day in test_days:
        for path in job.listing(f"train/{case}/{case}_{day}/scans", "slice_*_*.png"):
            _, number, width, height, *_ = path.stem.split("_")
            images[f"{case}_{day}_slice_{number}"].append((float(width), float(height)))
    _, test = job.divide(table, [(case, day) in test_days for case, day, *_ in scans])
    for name in test["id"]:
        job.expect(len(images[name]) == 1, f"the slice {name} has {len(images[name])} images, not one")
    widths, heights = zip(*(images[name][0] for name in test["id"]), strict=True)
    job.parts["test"] = test.assign(image_width=widths, image_height=heights)
