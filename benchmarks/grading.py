"""Times `mlebench_ray.grade`, answers not yet loaded, against `pyarrow.csv.read_csv` of the same two files.

    python benchmarks/grading.py [--data-dir DIR] [--shuffled] [ID ...]

A workload is a competition's test vector, repeated under fresh ids to about its real size (2 GB in all).
Each contender runs in a process of its own, with its libraries imported before the clock starts. The memory
of `pandas` is that of reading and sorting both files, which the reference does before it scores.
"""

import argparse
import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

VECTORS = Path(__file__).resolve().parents[1] / "tests" / "vectors"
ROWS = {
    "tabular-playground-series-dec-2021": 400_000,
    "jigsaw-toxic-comment-classification-challenge": 150_000,
    "ventilator-pressure-prediction": 600_000,
    "champs-scalar-coupling": 470_000,
    "text-normalization-challenge-english-language": 1_000_000,
    "h-and-m-personalized-fashion-recommendations": 70_000,
    "bms-molecular-translation": 480_000,
    "denoising-dirty-documents": 5_800_000,
    "icecube-neutrinos-in-deep-ice": 13_000_000,
}
ROUNDS = 3


def answers_name(competition: str) -> str:
    return json.loads((VECTORS / competition / "grading.json").read_text())["answers"]


def write_workload(folder: Path, rows: int) -> None:
    """Writes the answers where the grader looks for them, and submission.csv and shuffled.csv."""
    import numpy as np
    import pandas as pd

    name = answers_name(folder.name)
    with zipfile.ZipFile(VECTORS / folder.name / "grading.zip") as pack:
        answers, submission = (
            pd.read_csv(pack.open(member), dtype=str, keep_default_na=False)
            for member in (name, "submissions/noisy.csv")
        )
    key = submission.columns[0]
    ids, copies = pd.Index(answers[key]).unique(), rows // len(answers)

    def repeated(table: pd.DataFrame) -> pd.DataFrame:
        big = table.iloc[np.tile(np.arange(len(table)), copies)].reset_index(drop=True)
        copy = np.repeat(np.arange(1, copies + 1), len(table))
        if ids.str.isdigit().all():
            return big.assign(**{key: copy * len(ids) + np.tile(ids.get_indexer(table[key]), copies)})
        return big.assign(**{key: pd.Series(copy).astype(str).str.zfill(6) + big[key]})

    (folder / "prepared" / name).parent.mkdir(parents=True, exist_ok=True)
    repeated(answers).to_csv(folder / "prepared" / name, index=False)
    repeated(submission).to_csv(folder / "submission.csv", index=False)
    repeated(submission).sample(frac=1, random_state=0).to_csv(folder / "shuffled.csv", index=False)


def run_contender(contender: str, submission: Path) -> dict[str, float]:
    """The best time of a few calls, and this process's peak memory after the first."""
    import pandas as pd
    from pyarrow import csv

    folder = submission.parent
    files = [submission, folder / "prepared" / answers_name(folder.name)]
    if contender == "grade":
        from mlebench_ray.grading.grader import grade

    def call() -> object:
        if contender == "pyarrow":
            return [csv.read_csv(file) for file in files]
        if contender == "pandas":
            tables = [pd.read_csv(file) for file in files]
            return [table.sort_values(tables[0].columns[0]) for table in tables]
        if reason := grade(submission, folder.name, folder.parent).reason:
            raise SystemExit(f"{submission} is invalid: {reason}")
        return None

    seconds, peaks = [], []
    for _ in range(1 if contender == "pandas" else ROUNDS):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
        peaks += re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"seconds": min(seconds), "peak_mib": int(peaks[0]) / 1024}


def measure(contender: str, submission: Path) -> dict[str, float]:
    command = [sys.executable, __file__, "--contender", contender, str(submission)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def compare(data_dir: Path, competitions: list[str], file: str) -> None:
    ratios = []
    print(f"{'workload':47} {'pyarrow':>8} {'grade':>8} {'ratio':>6} {'grade MiB':>10} {'pandas MiB':>11}")
    for name in competitions:
        submission = data_dir / name / file
        if not submission.exists():
            write_workload(submission.parent, ROWS[name])
        # Taking turns spreads any other load over both.
        runs = [[measure(contender, submission) for contender in ("pyarrow", "grade")] for _ in range(2)]
        yardstick, ours = (min(each, key=lambda run: run["seconds"]) for each in zip(*runs, strict=True))
        ratios.append(ours["seconds"] / yardstick["seconds"])
        times = f"{yardstick['seconds']:7.3f}s {ours['seconds']:7.3f}s {ratios[-1]:6.2f}"
        memory = f"{math.ceil(ours['peak_mib']):10} {math.ceil(measure('pandas', submission)['peak_mib']):11}"
        print(f"{name:47} {times} {memory}", flush=True)
    print(f"{'geometric mean':65} {statistics.geometric_mean(ratios):6.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="ID", help="default: all nine workloads")
    parser.add_argument("--data-dir", type=Path, help="keeps the workloads for the next run")
    parser.add_argument("--shuffled", action="store_true", help="submit the rows in random order")
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contender:
        print(json.dumps(run_contender(arguments.contender, Path(arguments.names[0]))))
        return
    if unknown := set(arguments.names) - set(ROWS):
        parser.error(f"there is no workload for {min(unknown)}; choose from {', '.join(ROWS)}")
    with tempfile.TemporaryDirectory() as scratch:
        file = "shuffled.csv" if arguments.shuffled else "submission.csv"
        compare(arguments.data_dir or Path(scratch), arguments.names or list(ROWS), file)


if __name__ == "__main__":
    main()
