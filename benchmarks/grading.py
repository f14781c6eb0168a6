"""Times `mlebench_ray.grade`, answers not yet loaded, against `pyarrow.csv.read_csv` of the same two files.

    python benchmarks/grading.py [--data-dir DIR] [--shuffled | --growth] [ID ...]

A workload is a competition's test vector, repeated under fresh ids to about its real size (2 GB in all).
Each contender runs in a process of its own, with its libraries imported before the clock starts. The memory
of `pandas` is a floor for the reference's: that of importing scikit-learn, and reading and sorting both
files with text as Python objects. --growth compares a workload with ten times that workload.
"""

import argparse
import csv
import io
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
import zipfile
from collections.abc import Callable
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
# With the graders that match boxes, masks and orders.
GROWTH_ROWS = {
    "jigsaw-toxic-comment-classification-challenge": 150_000,
    "ventilator-pressure-prediction": 600_000,
    "h-and-m-personalized-fashion-recommendations": 70_000,
    "AI4Code": 20_000,
    "vinbigdata-chest-xray-abnormalities-detection": 10_000,
    "siim-covid19-detection": 10_000,
    "3d-object-detection-for-autonomous-vehicles": 2_000,
    "kuzushiji-recognition": 2_000,
    "tgs-salt-identification-challenge": 10_000,
    "google-research-identify-contrails-reduce-global-warming": 10_000,
    "uw-madison-gi-tract-image-segmentation": 20_000,
}
MIN_ROUNDS = 2
MIN_SECONDS = 0.5


def answers_name(competition: str) -> str:
    return json.loads((VECTORS / competition / "grading.json").read_text())["answers"]


def write_repeated(path: Path, table: list[list[str]], key: str, ids: list[str], copies: int) -> None:
    """Each copy of the table has ids of its own."""
    header, *rows = table
    place, is_numeric = header.index(key), all(map(str.isdigit, ids))
    numbers = [ids.index(row[place]) if is_numeric else 0 for row in rows]
    marked = [[*row[:place], "\1" if is_numeric else f"\2{row[place]}", *row[place + 1 :]] for row in rows]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(marked)
    template = text.getvalue().replace("%", "%%").replace("\1", "%d").replace("\2", "%06d")
    step = len(ids) if is_numeric else 1
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(header)
        for first in range(step, step * (copies + 1), step):
            file.write(template % tuple([first + number for number in numbers]))


def workload(folder: Path, rows: int) -> Path:
    """The submission. Its answers lie where the grader looks for them."""
    if not (path := folder / "submission.csv").exists():
        name = answers_name(folder.name)
        with zipfile.ZipFile(VECTORS / folder.name / "grading.zip") as pack:
            answers, submission = (
                list(csv.reader(io.StringIO(pack.read(member).decode(), newline="")))
                for member in (name, "submissions/noisy.csv")
            )
        key, copies = submission[0][0], rows // (len(answers) - 1)
        ids = list(dict.fromkeys(row[answers[0].index(key)] for row in answers[1:]))
        write_repeated(folder / "prepared" / name, answers, key, ids, copies)
        write_repeated(draft := folder / "draft.csv", submission, key, ids, copies)
        draft.rename(path)
    return path


def shuffled(submission: Path) -> Path:
    import pandas as pd

    if not (path := submission.with_name("shuffled.csv")).exists():
        table = pd.read_csv(submission, dtype=str, keep_default_na=False)
        table.sample(frac=1, random_state=0).to_csv(path, index=False)
    return path


def contender_call(contender: str, submission: Path) -> Callable[[], object]:
    folder = submission.parent
    files = [submission, folder / "prepared" / answers_name(folder.name)]
    if contender == "pyarrow":
        from pyarrow.csv import read_csv

        return lambda: [read_csv(file) for file in files]
    import pandas as pd  # Arrow would import it within the first call

    if contender == "pandas":
        import sklearn.metrics  # noqa: F401

        def read_and_sort() -> object:
            tables = [pd.read_csv(file) for file in files]
            return [table.sort_values(tables[0].columns[0]) for table in tables]

        with warnings.catch_warnings(action="ignore"):
            pd.set_option("future.infer_string", False)
        return read_and_sort
    from mlebench_ray import grade

    def grade_valid() -> None:
        if reason := grade(submission, folder.name, folder.parent).reason:
            raise SystemExit(f"{submission} is invalid: {reason}")

    return grade_valid


def memory_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def run_contender(contender: str, submission: Path) -> dict[str, float]:
    """The best times of a few calls, and this process's peak memory after the first."""
    call, before = contender_call(contender, submission), memory_mib("VmRSS")
    wall, cpu, peaks = [], [], []
    while not wall or (contender != "pandas" and (len(wall) < MIN_ROUNDS or sum(wall) < MIN_SECONDS)):
        start, cpu_start = time.perf_counter(), time.process_time()
        call()
        wall.append(time.perf_counter() - start)
        cpu.append(time.process_time() - cpu_start)
        peaks.append(memory_mib("VmHWM"))
    return {"wall": min(wall), "cpu": min(cpu), "peak": peaks[0], "added": peaks[0] - before}


def measure(contender: str, submission: Path) -> dict[str, float]:
    command = [sys.executable, __file__, "--contender", contender, str(submission)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def compare(data_dir: Path, competitions: list[str], is_shuffled: bool) -> None:
    ratios = []
    print(f"{'workload':46} {'pyarrow':>8} {'grade':>8} {'ratio':>6} in CPU  grade MiB  pandas MiB")
    for name in competitions:
        submission = workload(data_dir / name, ROWS[name])
        submission = shuffled(submission) if is_shuffled else submission
        baseline, ours, floor = (measure(each, submission) for each in ("pyarrow", "grade", "pandas"))
        ratios.append([ours[clock] / baseline[clock] for clock in ("wall", "cpu")])
        times = f"{baseline['wall']:7.3f}s {ours['wall']:7.3f}s {ratios[-1][0]:6.2f} {ratios[-1][1]:6.2f}"
        print(f"{name:46} {times} {ours['peak']:10.0f} {floor['peak']:11.0f}", flush=True)
    wall, cpu = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"{'geometric mean':64} {wall:6.2f} {cpu:6.2f}")


def compare_growth(data_dir: Path, competitions: list[str]) -> None:
    print(f"{'workload':56} {'rows':>8} {'CPU':>8} {'MiB':>5}  ten times the rows: CPU, added memory")
    for name in competitions:
        sizes = (GROWTH_ROWS[name], 10 * GROWTH_ROWS[name])
        usual, large = (measure("grade", workload(data_dir / str(rows) / name, rows)) for rows in sizes)
        growth = f"x {large['cpu'] / usual['cpu']:4.1f}  x {large['added'] / usual['added']:4.1f}"
        print(f"{name:56} {sizes[0]:8,} {usual['cpu']:7.3f}s {usual['added']:5.0f}  {growth}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="ID", help="default: every workload")
    parser.add_argument("--data-dir", type=Path, help="keeps the workloads for the next run")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--shuffled", action="store_true", help="submit the rows in random order")
    modes.add_argument("--growth", action="store_true", help="time and memory at ten times the size")
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contender:
        print(json.dumps(run_contender(arguments.contender, Path(arguments.names[0]))))
        return
    known = GROWTH_ROWS if arguments.growth else ROWS
    if unknown := set(arguments.names) - set(known):
        parser.error(f"there is no workload for {min(unknown)}; choose from {', '.join(known)}")
    with tempfile.TemporaryDirectory() as scratch:
        data_dir, names = arguments.data_dir or Path(scratch), arguments.names or list(known)
        if arguments.growth:
            compare_growth(data_dir, names)
        else:
            compare(data_dir, names, arguments.shuffled)


if __name__ == "__main__":
    main()
