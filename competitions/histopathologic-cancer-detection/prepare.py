from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    table, unlabelled = job.read(), len(job.listing("test", "*.tif"))
    job.split(table, test_size=unlabelled / (len(table) + unlabelled))
