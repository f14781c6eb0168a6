import shutil

import pytest

from mlebench_ray.catalog.competition import load_competition
from mlebench_ray.catalog.selection import competitions_in, select_competitions
from mlebench_ray.errors import UsageError


def ids(competitions):
    return [competition.id for competition in competitions]


def test_the_complexities_make_up_the_benchmark():
    parts = [ids(competitions_in(split)) for split in ("Lite", "medium", "high")]
    assert [len(part) for part in parts] == [22, 38, 15]
    assert sorted(name for part in parts for name in part) == ids(competitions_in("all"))


def test_each_competition_is_chosen_once_in_the_order_given():
    chosen = ids(select_competitions(["practice-wine", "ai4code", "AI4Code"], "practice"))
    assert chosen == [
        "practice-wine",
        "AI4Code",
        "practice-breast-cancer",
        "practice-diabetes",
        "practice-digits",
    ]


def test_a_list_may_have_comments_and_folders_beside_it(tmp_path):
    shutil.copytree(load_competition("practice-wine").folder, tmp_path / "mine")
    (tmp_path / "list.txt").write_bytes("# two\r\n\r\n AI4Code # big\r\n./mine\r\n".encode("utf-16"))
    assert ids(select_competitions(list_file=tmp_path / "list.txt")) == ["AI4Code", "mine"]


def test_a_mistake_in_a_list_is_named_by_its_line(tmp_path):
    (tmp_path / "list.txt").write_text("AI4Code\nspaceship-titanik\n")
    with pytest.raises(UsageError, match=r"line 2: Unknown competition.*did you mean 'spaceship-titanic'"):
        select_competitions(list_file=tmp_path / "list.txt")


def test_an_empty_list_is_refused_even_beside_other_choices(tmp_path):
    (tmp_path / "list.txt").write_text("# none yet\n")
    with pytest.raises(UsageError, match="lists no competition"):
        select_competitions(["AI4Code"], list_file=tmp_path / "list.txt")


def test_two_folders_cannot_share_an_id(tmp_path):
    copy = shutil.copytree(load_competition("practice-wine").folder, tmp_path / "practice-wine")
    with pytest.raises(UsageError, match="share the id"):
        select_competitions(["practice-wine", copy])


def test_an_unknown_split_or_no_choice_is_refused():
    with pytest.raises(UsageError, match="did you mean 'practice'"):
        select_competitions(split="practise")
    with pytest.raises(UsageError, match="No competition is chosen"):
        select_competitions()
