"""Streams the questions in blocks, and splits each block on its own."""

import json
from itertools import islice

import pandas as pd

from mlebench_ray.datasets.recipes.job import Job

SHOWN = ["example_id", "question_text", "document_text", "long_answer_candidates"]


def prepare(job: Job) -> None:
    answers = []
    with (
        job.source("simplified-nq-train.jsonl").open("rb") as lines,
        job.opened("public/simplified-nq-train.jsonl") as train_file,
        job.opened("public/simplified-nq-test.jsonl") as questions_file,
        job.opened("private/test.jsonl") as test_file,
    ):
        while block := list(islice(lines, job.settings["block_lines"])):
            # As objects, so that no type is inferred and 64-bit ids stay exact.
            table = pd.DataFrame([json.loads(line) for line in block if line.strip()], dtype=object)
            train, test = job.split(table.assign(example_id=[str(number) for number in table["example_id"]]))
            for file, part in ((train_file, train), (test_file, test), (questions_file, test[SHOWN])):
                file.write(part.to_json(orient="records", lines=True))
            for name, annotations in zip(test["example_id"], test["annotations"], strict=True):
                job.expect(len(annotations) == 1, f"question {name} does not have exactly one annotation")
                answers.append((f"{name}_short", short_answer(annotations[0])))
                answers.append((f"{name}_long", span(annotations[0]["long_answer"])))
    job.parts["test"] = pd.DataFrame(answers, columns=["example_id", "PredictionString"])


def short_answer(annotation: dict) -> str:
    if annotation["yes_no_answer"] != "NONE":
        return annotation["yes_no_answer"]
    return span(annotation["short_answers"][0]) if annotation["short_answers"] else ""


def span(answer: dict) -> str:
    return "" if answer["start_token"] == -1 else f"{answer['start_token']}:{answer['end_token']}"
