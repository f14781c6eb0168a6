"""Draws test sentences line by line, and takes one inner word out of each."""

from itertools import islice

import numpy as np

from mlebench_ray.datasets.recipes.job import Job

HEADER = '"id","sentence"\n'


def prepare(job: Job) -> None:
    draws = np.random.RandomState(job.rule.seed)
    share, real_lines = job.rule.test_size, job.settings["lines"]
    answers, questions, lines = [], [], 0
    with (
        job.source("train_v2.txt.zip!train_v2.txt").open(encoding="utf-8") as text,
        job.opened("public/train_v2.txt.zip!train_v2.txt") as train,
    ):
        for line in islice(text, real_lines):
            lines += 1
            if draws.random_sample() > share or len(line.split()) <= 2:
                train.write(line)
                continue
            sentence = line.strip().replace('"', '""')
            words = sentence.split()
            del words[draws.randint(1, len(words) - 1)]
            questions.append(f'{len(answers)},"{" ".join(words)}"\n')
            answers.append(f'{len(answers)},"{sentence}"\n')
        job.expect(lines == real_lines or not job.verify, f"the text has {lines} lines, not {real_lines}")
    job.write_text("private/test.csv", HEADER + "".join(answers))
    for name in ("private/sample_submission.csv", "public/test_v2.txt.zip!test_v2.txt"):
        job.write_text(name, HEADER + "".join(questions))
