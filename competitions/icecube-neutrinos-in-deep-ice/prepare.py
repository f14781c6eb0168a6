"""Splits the batches of events. The table of events is streamed, and only the answers are held."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mlebench_ray.datasets.recipes.job import Job

ANGLES = ["azimuth", "zenith"]
ROWS_AT_ONCE = 1_000_000


def prepare(job: Job) -> None:
    events = pq.ParquetFile(job.source("train_meta.parquet"))
    batches: dict[int, None] = {}
    for rows in events.iter_batches(ROWS_AT_ONCE, columns=["batch_id"]):
        batches |= dict.fromkeys(rows["batch_id"].unique().to_pylist())
    train, test = job.split_list(list(batches))
    pulses = {int(path.stem.rpartition("_")[2]): path for path in job.listing("train", "*.parquet")}
    for side, own in (("train", train), ("test", test)):
        for batch in own:
            job.expect(batch in pulses, f"train/ has no file for batch {batch}")
            job.place(pulses[batch], f"public/{side}/")

    # A stored pandas index is no column of the table.
    index = (events.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    schema = pa.schema([field for field in events.schema_arrow if field.name not in index])
    unlabelled = pa.schema([field for field in schema if field.name not in ANGLES])
    answers = []
    with (
        job.writing("public/train_meta.parquet") as train_path,
        job.writing("public/test_meta.parquet") as test_path,
        pq.ParquetWriter(train_path, schema) as train_file,
        pq.ParquetWriter(test_path, unlabelled) as test_file,
    ):
        for rows in events.iter_batches(ROWS_AT_ONCE, columns=schema.names):
            is_test = pc.is_in(rows["batch_id"], pa.array(test))
            held_out = rows.filter(is_test)
            train_file.write(rows.filter(pc.invert(is_test)))
            test_file.write(held_out.select(unlabelled.names))
            answers.append(held_out.select(["event_id", *ANGLES]))
    job.parts["test"] = pa.Table.from_batches(answers).to_pandas(ignore_metadata=True)
