"""Splits each species on its own, and renames the images of both parts."""

from collections import Counter

from mlebench_ray.datasets.recipes import coco
from mlebench_ray.datasets.recipes.job import Job


def prepare(job: Job) -> None:
    metadata = job.read_json("train_metadata.json")
    train, test = coco.split_by_category(job, metadata, id_key="image_id")
    counts: Counter[int] = Counter()
    for annotation, image in train:
        category = annotation["category_id"]
        counts[category] += 1
        annotation["image_id"] = image["image_id"] = f"{category:05}__{counts[category]:03}"
        name = f"{category // 100:03}/{category % 100:02}/{image['image_id']}.jpg"
        job.place(f"train_images/{image['file_name']}", f"public/train_images/{name}")
        image["file_name"] = name
    for number, (_, image) in enumerate(test):
        name = f"{number // 1000:03}/test-{number:06}.jpg"
        # A link's inode number and times would tell the species' folder.
        job.place(f"train_images/{image['file_name']}", f"public/test_images/{name}", link=False)
        image.update(image_id=str(number), file_name=name)
    coco.write_training(job, "public/train_metadata.json", metadata, train)
    job.write_json("public/test_metadata.json", [image for _, image in test], **coco.STYLE)
    job.parts["test"] = coco.numbered_answers(test)
