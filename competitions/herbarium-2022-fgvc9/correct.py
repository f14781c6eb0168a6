"""Numbers the test images by their content."""

from mlebench_ray.datasets.recipes import coco
from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    def file_name(number: str) -> str:
        return f"{int(number) // 1000:03}/test-{int(number):06}.jpg"

    ids = job.renumber("Id", coco.corrected_id, lambda number: f"public/test_images/{file_name(number)}")
    images = {image["image_id"]: image for image in job.read_json("public/test_metadata.json")}
    listed = [images[old] | {"image_id": new, "file_name": file_name(new)} for old, new in ids.items()]
    job.write_json("public/test_metadata.json", listed, **coco.STYLE)
