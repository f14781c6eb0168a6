import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits

from mlebench_ray.datasets.recipes.job import Job
from mlebench_ray.datasets.recipes.splits import renumbered

# The source counts ink from 0 to 16.
GREY_LEVELS_PER_COUNT = 15


def prepare(job: Job) -> None:
    data = load_digits()
    pictures = (data.images * GREY_LEVELS_PER_COUNT).astype("uint8")
    job.split(pd.DataFrame({"digit": data.target}).reset_index(names="id"))
    # Written in the order of the new ids, so that the files' times say nothing of the labels either.
    for name, part in renumbered(job.parts, job.recipe.renumber).items():
        for new_id, old_id in zip(part["id"], part["@id"], strict=True):
            with job.writing(f"public/{name}/{new_id}.png") as path:
                # Uncompressed, because builds of zlib compress differently.
                Image.fromarray(pictures[old_id]).save(path, compress_level=0)
