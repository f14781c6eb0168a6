"""A perfect submission names a point just inside each character's box."""

from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    _, test = job.split(job.read())
    job.parts["points"] = test.assign(labels=test["labels"].map(points))


def points(boxes: object) -> str:
    tokens = str(boxes).split()
    if not tokens or len(tokens) % 5:
        raise ValueError("a test row of train.csv does not hold boxes of five values")
    corners = zip(tokens[::5], tokens[1::5], tokens[2::5], strict=True)
    return " ".join(f"{label} {int(x) + 1} {int(y) + 1}" for label, x, y in corners)
