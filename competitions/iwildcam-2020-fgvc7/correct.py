"""The category records lose their totals, which count the test images too."""

from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    for name in ("public/iwildcam2020_train_annotations.json", "public/iwildcam2020_test_information.json"):
        content = job.read_json(name)
        categories = [{key: record[key] for key in ("id", "name")} for record in content["categories"]]
        job.write_json(name, content | {"categories": categories})
