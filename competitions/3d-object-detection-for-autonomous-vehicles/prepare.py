"""Splits the driving logs. Every record and sensor file follows the log that it comes from."""

from pathlib import PurePosixPath

from mlebench_ray.datasets.recipes.job import Job

FOLDERS = {"jpeg": "images", "bin": "lidar"}
BOX_TOKENS = 8


def prepare(job: Job) -> None:
    def load(name: str) -> list[dict]:
        return job.read_json(f"train_data/{name}.json")

    def distribute(name: str, key: str, sides: dict[str, str]) -> dict[str, list[dict]]:
        records: dict[str, list[dict]] = {"train": [], "test": []}
        for record in load(name):
            records[sides[record[key]]].append(record)
        for side, own in records.items():
            job.write_json(f"public/{side}_data/{name}.json", own)
        return records

    train_logs, test_logs = job.split_list([log["token"] for log in load("log")])
    log_sides = dict.fromkeys(train_logs, "train") | dict.fromkeys(test_logs, "test")
    job.expect(len(log_sides) == len(train_logs) + len(test_logs), "log.json repeats a token")
    distribute("log", "token", log_sides)
    distribute("scene", "log_token", log_sides)
    # A scene shares its token with its log.
    samples = distribute("sample", "scene_token", log_sides)
    sample_sides = {sample["token"]: side for side, own in samples.items() for sample in own}
    calibrations = {record["token"]: record for record in load("calibrated_sensor")}
    poses = {record["token"]: record for record in load("ego_pose")}
    maps = load("map")
    job.expect(len(maps) == 1, "map.json does not hold exactly one map")

    for side, readings in distribute("sample_data", "sample_token", sample_sides).items():
        folder = f"public/{side}_data/"
        used = dict.fromkeys(reading["calibrated_sensor_token"] for reading in readings)
        job.write_json(folder + "calibrated_sensor.json", [calibrations[token] for token in used])
        job.write_json(folder + "ego_pose.json", [poses[reading["ego_pose_token"]] for reading in readings])
        job.write_json(folder + "map.json", [maps[0] | {"log_tokens": test_logs}])
        for name in job.settings["on_both_sides"]:
            job.place(f"train_data/{name}", folder)
        job.place("train_maps/map_raster_palo_alto.png", f"public/{side}_maps/")
        for kind, name in {
            (FOLDERS[it["fileformat"]], PurePosixPath(it["filename"]).name) for it in readings
        }:
            job.place(f"train_{kind}/{name}", f"public/{side}_{kind}/")

    annotations = [it for it in load("sample_annotation") if sample_sides[it["sample_token"]] == "train"]
    instances = {annotation["instance_token"] for annotation in annotations}
    job.write_json("public/train_data/sample_annotation.json", annotations)
    job.write_json(
        "public/train_data/instance.json", [it for it in load("instance") if it["token"] in instances]
    )

    table = job.read()
    job.expect(len(table) == len(sample_sides), "train.csv does not have one row for each sample")
    _, test = job.divide(table, [sample_sides[token] == "test" for token in table["Id"]])
    job.parts["test"] = test.assign(PredictionString=test["PredictionString"].map(with_confidence))


def with_confidence(boxes: object) -> str:
    tokens = str(boxes).split(" ")
    if len(tokens) % BOX_TOKENS:
        raise ValueError(f"a test row of train.csv does not hold boxes of {BOX_TOKENS} values")
    return " ".join(
        "1.0 " + " ".join(tokens[at : at + BOX_TOKENS]) for at in range(0, len(tokens), BOX_TOKENS)
    )
