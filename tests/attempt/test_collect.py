import pytest

from mlebench_ray.attempt.artifacts import collect
from mlebench_ray.attempt.workspace import Workspace
from mlebench_ray.documents import read_yaml
from mlebench_ray.grading import rules
from mlebench_ray.locations import bundled, node_folder
from mlebench_ray.store import Store
from mlebench_ray.units import parse_size
from tests.attempt.helpers import eventually, python


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("ln -s {outside}/submission.csv submission/", "symbolic link"),
        ("rmdir submission code; ln -s {outside} submission; ln -s {outside} code", "symbolic link"),
        ("mkfifo submission/submission.csv code/pipe", "not a regular file"),
        ("cd submission; mkdir submission.csv; touch submission.csv/a", "not a regular file"),
        ("truncate -s 1T submission/submission.csv logs/huge", "over the limit"),
    ],
)
def test_links_special_files_and_giants_stay_behind(trial, script, problem):
    outside = trial.folder / "outside"
    outside.mkdir()
    (outside / "submission.csv").write_text("the answers")
    outcome = trial.run(script.format(outside=outside) + "; sleep 0.3", snapshot_every_s=0.05)
    assert not outcome.submission_saved
    assert problem in outcome.submission_problem
    assert list(trial.artifacts.list()) == ["logs/agent.log"]
    assert (outside / "submission.csv").exists()


@pytest.mark.parametrize(
    "script", ["true", "rmdir submission code logs", "rmdir submission logs; touch submission logs"]
)
def test_a_missing_submission_is_no_problem_of_ours(trial, script):
    outcome = trial.run(script)
    assert (outcome.status, outcome.submission_saved, outcome.submission_problem) == (
        "completed",
        False,
        None,
    )
    assert list(trial.artifacts.list()) == ["logs/agent.log"]


def test_permissions_that_the_agent_took_away_stop_nothing(trial):
    trial.run(
        "mkdir code/a /tmp/b; touch {submission/submission.csv,code/a/b,/tmp/b/c};"
        "chmod 0 code/a/b code/a /tmp/b submission/* submission /home"
    )
    assert set(trial.artifacts.list()) == {"submission/submission.csv", "code/a/b", "logs/agent.log"}
    eventually(lambda: not list(node_folder("workspaces").iterdir()))


def test_past_the_count_shallow_files_win(trial):
    trial.artifacts = Store(f"memory://{trial.folder.name}")
    source = f"""
import os
os.mkdir('code/cache')
for number in range({collect.MAX_FILES + 9}):
    open(f'code/cache/{{number}}', 'w').close()
open('code/solution.py', 'w').close()
"""
    outcome = trial.run(python(source))
    saved = trial.artifacts.list("code")
    assert len(saved) == collect.MAX_FILES
    assert "solution.py" in saved
    assert outcome.notes == ["Not saved from code/: 10 past the limit of 5000 files or 1GiB."]
    eventually(lambda: not list(node_folder("workspaces").iterdir()))


@pytest.mark.parametrize(
    ("limit", "value", "note"),
    [
        ("MAX_FOLDER_BYTES", 25, "3 past the limit of 5000 files"),
        ("MAX_ENTRIES_SEEN", 3, "1 or more past the first 3 entries"),  # the folder is the first
    ],
)
def test_a_folders_size_and_entries_are_limited(tmp_path, monkeypatch, limit, value, note):
    monkeypatch.setattr(collect, limit, value)
    workspace, artifacts = Workspace(tmp_path / "workspace"), Store(tmp_path / "artifacts")
    (workspace.home / "code").mkdir(parents=True)
    for name in "abcde":
        (workspace.home / "code" / name).write_bytes(bytes(10))
    (only_note,) = collect.collect(workspace, artifacts, (), free_space=False).notes
    assert note in only_note
    assert len(artifacts.list("code")) == 2


def test_a_file_may_be_as_large_as_its_limit_and_no_larger(tmp_path, monkeypatch):
    monkeypatch.setattr(collect, "MAX_FILE_BYTES", 1024)
    workspace, artifacts = Workspace(tmp_path / "workspace"), Store(tmp_path / "artifacts")
    for key, size in {"logs/fits": 1024, "logs/over": 1025, "submission/submission.csv": 1025}.items():
        (workspace.home / key).parent.mkdir(parents=True, exist_ok=True)
        (workspace.home / key).write_bytes(bytes(size))
    notes = collect.collect(workspace, artifacts, (), free_space=False).notes
    assert notes == ["Not saved from logs/: 1 over 1KiB."]
    assert set(artifacts.list()) == {"logs/fits", "submission/submission.csv"}


def test_odd_names_and_endless_depth(trial):
    source = """
import os
os.chdir('code')
for name in (b'\\xff', b'a\\nb', b'\\x1b[2J', b'a?versionId=1', 'naïve [1].py'.encode()):
    open(name, 'w').close()
for _ in range(1200):
    os.mkdir('d'); os.chdir('d')
"""
    outcome = trial.run(python(source))
    assert list(trial.artifacts.list("code")) == ["naïve [1].py"]
    assert outcome.notes == ["Not saved from code/: 5 with unusable names."]
    eventually(lambda: not list(node_folder("workspaces").iterdir()))


def test_every_submission_that_a_grader_takes_can_be_collected():
    declarations = [read_yaml(path) for path in bundled("competitions").glob("*/competition.yaml")]
    limits = [found.get("grading", {}).get("max_size", rules.MAX_SUBMISSION_BYTES) for found in declarations]
    assert max(map(parse_size, limits)) <= collect.MAX_SUBMISSION_BYTES


def test_the_agent_cannot_replace_our_log(trial):
    trial.run("echo real; echo own > logs/agent.log")
    assert (trial.log, trial.text("logs/agent.log.1")) == ("real\n", "own\n")
