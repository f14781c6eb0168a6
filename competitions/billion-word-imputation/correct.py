"""Takes another word out of each test sentence, by draws that only the answers can reproduce."""

import hashlib

from mlebench_ray.datasets.recipes.correction import Correction


def correct(job: Correction) -> None:
    answers = job.source("private/test.csv").read_bytes()
    # Of all the answers: a hash of one sentence would let an agent check a guess at that sentence.
    key = hashlib.sha256(answers).digest()
    header, *rows = answers.decode().removesuffix("\n").split("\n")
    lines = [header]
    for row in rows:
        number, _, quoted = row.partition(",")
        words = quoted[1:-1].split()
        draw = int.from_bytes(hashlib.blake2b(number.encode(), key=key, digest_size=8).digest())
        del words[1 + draw % (len(words) - 2)]
        lines.append(f'{number},"{" ".join(words)}"')
    for name in ("private/sample_submission.csv", "public/test_v2.txt.zip!test_v2.txt"):
        job.write_text(name, "\n".join(lines) + "\n")
