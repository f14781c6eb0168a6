import pytest

import mlebench_ray


def test_what_is_prepared_can_be_graded_and_is_not_prepared_twice(tmp_path):
    outcomes = [mlebench_ray.prepare("practice-wine", data_dir=tmp_path).outcome.tolist() for _ in range(2)]
    assert outcomes == [["prepared"], ["skipped"]]
    sample = tmp_path / "practice-wine/prepared/public/sample_submission.csv"
    assert mlebench_ray.grade(sample, "practice-wine", data_dir=tmp_path).valid_submission


def test_a_failure_is_raised_after_the_others_are_prepared(tmp_path):
    (tmp_path / "spaceship-titanic.zip").write_text("not a zip")
    with pytest.raises(mlebench_ray.MlebenchError, match="spaceship-titanic"):
        mlebench_ray.prepare(
            ["spaceship-titanic", "practice-wine"], data_dir=tmp_path / "data", source=tmp_path
        )
    assert (tmp_path / "data/practice-wine/manifest.json").exists()
