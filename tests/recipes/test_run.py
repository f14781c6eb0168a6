"""A user's own recipe: what it may declare, and what it is told when the declaration or the data is wrong."""

import errno
import os
import re
from pathlib import Path

import pytest

from mlebench_ray.datasets.recipes import declaration
from mlebench_ray.datasets.recipes.run import check_declaration, run_recipe
from mlebench_ray.errors import MlebenchError, UsageError
from tests.recipes.helpers import checksums, files_in, members, own_competition, write_files, zipped

TABLE = "id,size,label\n" + "".join(f"{number},{number % 3},{'ab'[number % 2]}\n" for number in range(20))
RAW = {"train.csv": TABLE} | {f"images/{number}.png": f"image {number}" for number in range(20)}
SPLIT = "read: train.csv\nsplit: {test_size: 0.25}\n"
TABLES = "tables: {public/train.csv: train, private/test.csv: test, public/test.csv: {drop: [label]}}\n"
MEDIA = "media: [{from: 'images/{id}.png', train: public/train/, test: public/test/}]\n"
PAGE = Path(__file__).resolve().parents[2] / "docs/competitions.md"


def run(folder, preparation, raw=RAW, script=None, verify=True):
    competition = own_competition(folder, preparation, script)
    run_recipe(competition, write_files(folder / "raw", raw), folder / "prepared", verify=verify)
    return folder / "prepared"


def test_media_are_linked(tmp_path):
    images = list(run(tmp_path, SPLIT + TABLES + MEDIA).glob("public/*/*.png"))
    assert len(images) == 20
    assert all(path.samefile(tmp_path / "raw/images" / path.name) for path in images)


def test_media_are_copied_where_linking_fails(tmp_path, monkeypatch):
    linked = checksums(run(tmp_path / "linked", SPLIT + TABLES + MEDIA))

    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", refuse)
    assert checksums(run(tmp_path / "copied", SPLIT + TABLES + MEDIA)) == linked


def test_hidden_origins_are_copied_for_the_test_part_only(tmp_path):
    prepared = run(tmp_path, SPLIT + TABLES + MEDIA.replace("}]", ", hide_origin: true}]"))
    assert {path.stat().st_nlink for path in prepared.glob("public/test/*")} == {1}
    assert {path.stat().st_nlink for path in prepared.glob("public/train/*")} == {2}


@pytest.mark.parametrize("suffix", ["zip", "tar"])
def test_archives_say_nothing_of_the_originals_times(suffix, tmp_path):
    recipe = SPLIT + TABLES + MEDIA.replace("public/test/", f"public/test.{suffix}!")
    archive = run(tmp_path, recipe) / f"public/test.{suffix}"
    first = archive.read_bytes()
    for path in files_in(tmp_path / "raw").values():
        os.utime(path, (1e9, 1e9))
    run(tmp_path, recipe, raw={})
    assert archive.read_bytes() == first
    assert len(members(archive)) == 5


def test_a_second_run_starts_afresh(tmp_path):
    run(tmp_path, SPLIT + TABLES + MEDIA)
    prepared = run(tmp_path, SPLIT + TABLES)
    assert sorted(files_in(prepared)) == ["private/test.csv", "public/test.csv", "public/train.csv"]


@pytest.mark.parametrize("rows", [1, 3, 5, 100])
def test_batches_give_the_same_bytes(rows, tmp_path):
    # The late gap makes floats of the whole column.
    raw = {"train.csv": TABLE + '20,,"two\r\nlines"\n'}
    recipe = SPLIT + TABLES.replace("[label]", "[label], index: true") + "disjoint: [id]\n"
    whole = checksums(run(tmp_path / "whole", recipe, raw))
    assert checksums(run(tmp_path / "batched", f"{recipe}batch_rows: {rows}", raw)) == whole


def test_a_script_alone_is_a_recipe(tmp_path):
    script = "def prepare(job):\n    (job.private / 'seen').write_text(f'{job.competition.id} {job.verify}')"
    prepared = run(tmp_path, "{}", script=script, verify=False)
    assert (prepared / "private/seen").read_text() == "mine False"


@pytest.mark.parametrize(
    ("recipe", "raw", "message"),
    [
        (SPLIT + TABLES, {"other.csv": TABLE}, "lacks train.csv"),
        (SPLIT + TABLES, {"train.csv": TABLE.replace("label", "kind")}, "lacks the column or key 'label'"),
        (SPLIT + TABLES, {"train.csv": ""}, "train.csv is not the expected table"),
        (SPLIT + TABLES, {"train.csv": b"id\n\xff\xfe\n"}, "train.csv is not the expected table"),
        (SPLIT + TABLES, {"train.csv": "id,label\n1,a\n"}, "1 items are too few"),
        (SPLIT + TABLES + MEDIA, {"train.csv": TABLE}, r"lacks images/\d+\.png"),
        (SPLIT + TABLES + "disjoint: [label]", RAW, "both parts have the label"),
        (SPLIT + TABLES + "disjoint: [label]\nbatch_rows: 4", RAW, "both parts have the label"),
        (SPLIT + TABLES + "real_rows: {test: 6}", RAW, "has 5 rows, not the real 6"),
        (SPLIT + TABLES + "files: {train.csv: public/}", RAW, "two files would both become public/train.csv"),
        (SPLIT + "classes: [a]\ntables: {private/a.csv: {one_hot: label}}", RAW, "label 'b' is not among"),
        ("files: {a.zip!b: public/}", {"a.zip": zipped({"c": ""})}, "lacks a.zip!b"),
        ("files: {a.zip!b: public/}", {"a.zip": "text"}, "a.zip: it is not an intact"),
        (
            SPLIT + TABLES + "media: [{from: train.csv, test: 'public/{id}'}]",
            {"train.csv": "id,label\n../../x,a\n../../y,b\n"},
            "leads outside its folder",
        ),
        (
            SPLIT.replace("train.csv", "{path: train.csv, columns: 2}") + TABLES,
            RAW,
            "should have the columns 2, but has 3",
        ),
    ],
)
def test_bad_data_gets_one_line_and_leaves_nothing(recipe, raw, message, tmp_path):
    with pytest.raises(MlebenchError, match=message) as caught:
        run(tmp_path, recipe, raw)
    assert "\n" not in str(caught.value)
    assert not list((tmp_path / "prepared").iterdir())
    assert len(files_in(tmp_path / "raw")) == len(raw)


def test_a_script_that_fails_gets_one_line(tmp_path):
    with pytest.raises(MlebenchError, match="its recipe failed with ZeroDivisionError"):
        run(tmp_path, "{}", script="def prepare(job):\n    1 / 0")


@pytest.mark.parametrize(
    ("recipe", "script", "message"),
    [
        ("{}", None, "nothing is declared"),
        ("{}", "x = 1", r"no function `prepare\(job\)`"),
        (SPLIT + TABLES + "medai: []", None, "did you mean 'media'"),
        (SPLIT.replace("0.25", "1.5") + TABLES, None, "split.test_size"),
        ("read: train.csv\n" + TABLES, None, "`read` and `split` go together"),
        (SPLIT + "tables: {public/a.csv: trian}", None, "no part 'trian'; did you mean 'train'"),
        (SPLIT + "tables: {a.csv: train}", None, "start it with public/ or private/"),
        (SPLIT + "tables: {public/../../a.csv: train}", None, "leads outside"),
        (SPLIT + "tables: {public/a.rar!a.csv: train}", None, "declare it under `archives`"),
        (SPLIT + "tables: {public/a.csv: {uniform: true}}", None, "add `classes`"),
        (SPLIT + "tables: {public/a.csv: {match: id}}", None, "name that table with `from`"),
        (SPLIT + TABLES + "media: [{from: 'a/{id', test: public/}]", None, "media.0.from"),
        (SPLIT + TABLES + "media: [{from: 'a/{id}'}]", None, "add `train` or `test`"),
        (SPLIT + TABLES + MEDIA + "batch_rows: 5", None, "serves only a plain split"),
        ("files: {/a.csv: public/}", None, "leads outside"),
    ],
)
def test_a_malformed_declaration_is_a_usage_error(recipe, script, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        check_declaration(own_competition(tmp_path, recipe, script))


def test_the_manual_names_every_key():
    models = [value for value in vars(declaration).values() if getattr(value, "model_fields", None)]
    keys = {field.alias or name for model in models for name, field in model.model_fields.items()}
    assert "hide_origin" in keys
    assert keys <= set(re.findall(r"`(\w+)`", PAGE.read_text()))


def test_the_manuals_example_is_prepared_and_graded(cli, tmp_path):
    declared = re.search(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    write_files(tmp_path, {"my-plants/competition.yaml": declared, "plants.zip": zipped(RAW)})
    done = cli("prepare", "-c", "./my-plants", "--from", "plants.zip", "--data-dir", "data", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    public = tmp_path / "data/my-plants/prepared/public"
    assert len(list(public.glob("test/*.png"))) == 4
    assert (public / "test.csv").read_text().startswith("id,size\n")
