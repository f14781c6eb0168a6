from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    _, test = job.split(job.read())
    votes = test[list(job.recipe.classes)]
    job.parts["shares"] = test[["eeg_id"]].join(votes.div(votes.sum(axis=1), axis=0))
