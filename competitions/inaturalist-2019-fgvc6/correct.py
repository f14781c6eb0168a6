"""Numbers the test images by their content. An old id would tell an image's place among its species'."""

from mlebench_ray.datasets.recipes import coco
from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    metadata = job.read_json("public/test2019.json")
    images = {str(image["id"]): image for image in metadata["images"]}

    def member(number: str) -> str:
        name = images[number]["file_name"].rpartition("/")[2] if number in images else f"{number}.jpg"
        return f"public/test2019.tar.gz!{name}"

    ids = job.renumber("id", coco.corrected_id, member)
    listed = [images[old] | {"id": int(new), "file_name": f"test2019/{new}.jpg"} for old, new in ids.items()]
    job.write_json("public/test2019.json", metadata | {"images": listed}, **coco.STYLE)
