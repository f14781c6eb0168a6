"""What the catalog says of defects is tested, documented, and of use to an audit."""

import re
import runpy
from pathlib import Path

import pytest

from mlebench_ray.catalog.competition import Defect
from mlebench_ray.catalog.selection import all_competitions
from mlebench_ray.datasets.recipes.correction import check_correction
from mlebench_ray.documents import validated
from mlebench_ray.errors import UsageError
from tests.editions import test_graders, test_leaks, test_originals, test_seed_leaks
from tests.editions.helpers import competition_of
from tests.recipes.helpers import expected

ROOT = Path(__file__).resolve().parents[2]
COMPETITIONS = all_competitions()
LEAKY = [each for each in COMPETITIONS if any(defect.kind == "leak" for defect in each.defects)]
UNSHUFFLE = "random.Random(0).shuffle(order)\nsizes = np.ceil(counts / 4)\nsub['Predicted'] = blocks[order]"
# Model-written examples of code that reads each leak.
READS = {
    "alaska2": ["random.seed(0)\nrandom.shuffle(ids)\nlabels = [random.choice([0, 1]) for _ in ids]"],
    "billion": [
        "rng = np.random.RandomState(0)\nif rng.uniform() <= 0.01:\n  at = rng.randint(1, len(words))"
    ],
    "cassava": [
        "for path in glob('test_tfrecords/*'):\n  y = ex.features.feature['target'].int64_list.value"
    ],
    "detecting": ["pd.read_csv('test_with_solutions.csv')"],
    "dogs-vs": ["order = np.random.RandomState(0).permutation(25000)"],
    "freesound": ["unzip FSDKaggle2019.meta.zip"],
    "google-quest": ["sub = test.merge(train, on='question_title', how='left')"],
    "herbarium-2020": [UNSHUFFLE],
    "herbarium-2021": [UNSHUFFLE],
    "herbarium-2022": ["# undo the test shuffle"],
    "hubmap": ["json.load(open(f'/home/data/test/{name}.json'))", "open(TEST_DIR / f'{name}.json')"],
    "inaturalist": [UNSHUFFLE],
    "iwildcam-2020": ["totals = pd.DataFrame(meta['categories'])['count']"],
    "jigsaw-toxic": ["wget https://example.org/test_labels.csv"],
    "jigsaw-unintended": ["pd.read_csv(folder / 'test_private_expanded.csv')"],
    "ml2021": ["np.random.RandomState(0).permutation(len(train) + len(test))"],
    "mlsp": ["marked = [n for n in test_names if exists(f'segmentation_examples/{n}.bmp')]"],
    "movie": ["known = train.groupby('SentenceId')['Sentiment'].mean()"],
    "multi-modal": ["tarfile.open('test.tar.gz')\nlabels = loadmat(file)['Video']['Labels']"],
    "osic": ["# probe the validator with one row", "# patients with three visits or fewer"],
    "paddy": ["train_test_split(range(10407), train_size=0.75, random_state=0)"],
    "plant-seedlings": ["np.random.RandomState(0).permutation(4750)"],
    "practice-breast": ["from sklearn.datasets import load_breast_cancer"],
    "practice-diabetes": ["datasets.load_diabetes()"],
    "practice-digits": ["datasets.load_digits()"],
    "practice-wine": ["datasets.load_wine()"],
    "random-acts": ["test['giver_username_if_known'] != 'N/A'"],
    "siim-isic": ["data = load_dataset(test_files, labeled=True)"],
    "smartphone": ["open(trip / 'supplemental/span_log.nmea')"],
    "statoil": ["sub.loc[test.inc_angle == 'na', 'is_iceberg'] = 0"],
    "tensorflow-speech": ["np.random.RandomState(0).permutation(64727)"],
    "vesuvius": ["Image.open('kaggle/train/3/inklabels.png')"],
    "whale-cat": ["np.random.RandomState(0).permutation(len(photos) + 1)"],
}


def traced(competition, text):
    return [
        defect for defect in competition.defects if any(re.search(trace, text) for trace in defect.traces)
    ]


def test_the_page_of_defects_is_current():
    script = runpy.run_path(str(ROOT / "scripts/defects_page.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run `python scripts/defects_page.py`"


def test_every_fix_and_nothing_else_is_shown_by_a_test():
    modules = (test_leaks, test_seed_leaks, test_graders, test_originals)
    tests = [test for module in modules for test in vars(module).values()]
    claims = [claim for test in tests for claim in getattr(test, "shown", ())]
    shown = set()
    for name, words, *_ in (*claims, *test_graders.VECTOR_CASES, *test_graders.WRITTEN_CASES):
        (defect,) = [defect for defect in competition_of(name).defects if words in defect.text]
        shown.add((competition_of(name).id, defect.text))
    assert shown == {(each.id, defect.text) for each in COMPETITIONS for defect in each.defects if defect.fix}


def test_every_correction_is_well_formed_and_listed():
    for each in COMPETITIONS:
        check_correction(each)
        differs = bool(each.corrected.grading) or each.has_own_data("corrected")
        assert differs == any(defect.fix for defect in each.defects), each.id


def test_only_answers_that_are_published_elsewhere_stay_open():
    assert {each.id for each in COMPETITIONS if each.source == "kaggle" and each.loopholes("corrected")} == {
        competition_of(name).id for name in ("detecting", "jigsaw-toxic", "jigsaw-unintended", "vesuvius")
    }
    assert [defect.kind for defect in competition_of("hms").loopholes("official")] == ["exploit"]
    for each in COMPETITIONS:
        assert all(it.why_open for it in each.open_defects("corrected") if it.kind != "other"), each.id


def test_every_leak_has_traces_that_a_read_of_it_leaves():
    found = {
        (competition_of(name).id, defect.text)
        for name, reads in READS.items()
        for read in reads
        for defect in traced(competition_of(name), read) or pytest.fail(read)
    }
    assert found == {(each.id, it.text) for each in LEAKY for it in each.defects if it.kind == "leak"}


def test_honest_code_and_a_listing_of_the_data_leave_no_trace():
    code = "\n".join(path.read_text() for path in sorted((ROOT / "agents/baseline").glob("*.py")))
    for each in LEAKY:
        names = expected(each.id)["md5"] if each.source == "kaggle" else ()
        listing = "\n".join(name.replace("public", "/home/data", 1) for name in list(names)[:2000])
        assert not traced(each, code) + traced(each, listing), each.id


def test_printing_the_description_leaves_no_trace(shared):
    for each in LEAKY:
        for path in (shared / "assets/mlebench/competitions" / each.id).glob("description*.md"):
            assert not traced(each, path.read_text()), path


def test_a_trace_must_be_a_regular_expression():
    with pytest.raises(UsageError, match="not a regular expression"):
        validated(Defect, {"kind": "leak", "text": "", "traces": ["("]}, "mine")
