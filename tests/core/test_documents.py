from typing import Literal

import pytest

from mlebench_ray.documents import (
    MAX_DOCUMENT_BYTES,
    Declaration,
    read_text,
    read_yaml,
    suggestion,
    validated,
)
from mlebench_ray.errors import UsageError


class Limits(Declaration):
    time_limit: int
    seeds: int = 1
    clock: Literal["wall", "cpu", "\n"] | None = None
    label: str = ""


@pytest.fixture
def document(tmp_path):
    def write(content):
        (tmp_path / "spec.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "spec.yaml"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_reads_alike_however_it_was_saved(document, encoding, line_end):
    assert read_text(document(f"é{line_end}b".encode(encoding))) == "é\nb"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: é".encode("latin-1"), "not UTF-8"),
        ("a: 1\nb: 2\na: 3", "line 3: the key 'a' is given twice"),
        ("a: &a {x: 1}\nb: {<<: *a, y: 1, y: 2}", "line 2: the key 'y' is given twice"),
        ("a:\n\tb: 1", "line 2: this is indented with a tab"),
        ("a:\n  b: 1\n\tc: 1", "line 3: this is indented with a tab"),
        ("a:\n\xa0\xa0b: 1", "line 2: this has a non-breaking"),
        ("a: 1\nb:\xa02", "line 2: this has a non-breaking"),
        ("a:\n  -\xa0b", "line 2: this has a non-breaking"),
        ("```yaml\na: 1\n```", "line 1: this is a Markdown code fence"),
        ("a: 1\n```\n", "line 2: this is a Markdown code fence"),
        ("a: *missing", "line 1"),
        ("a: !!python/name:os.getcwd", "line 1"),
        ("a: 2024-13-45", "not YAML"),
        ("a: \0", "not YAML"),
        ("a: 1\ntime_limit: 24:00", "line 2: 24:00 would be read as a number in base 60"),
        ("- a", "top level"),
    ],
)
def test_a_bad_document_gets_one_line(document, content, message):
    with pytest.raises(UsageError, match=message) as raised:
        read_yaml(document(content))
    assert "spec.yaml" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with pytest.raises(UsageError, match="No such file"):
        read_text(tmp_path / "big")
    with (tmp_path / "big").open("wb") as file:
        file.truncate(MAX_DOCUMENT_BYTES + 1)
    with pytest.raises(UsageError, match="over the limit of 64MiB"):
        read_text(tmp_path / "big")


def test_an_empty_document_has_no_keys(document):
    assert read_yaml(document("# nothing\n")) == {}


def test_texts_may_hold_what_the_layout_may_not(document):
    content = "a: 5\xa0km\nb: |\n  ```\n  \tc\n"
    assert read_yaml(document(content)) == {"a": "5\xa0km", "b": "```\n\tc\n"}


def test_overriding_a_merged_key_is_no_repetition(document):
    content = "vars:\n  a: &a {x: 1, y: 1}\n  b: &b {<<: *a, x: 2}\nagent: {<<: *b, y: 3}"
    assert read_yaml(document(content))["agent"] == {"x": 2, "y": 3}


def test_keys_may_differ_in_case_and_dashes():
    assert validated(Limits, {"Time-Limit": 5}, "spec") == Limits(time_limit=5)


def test_keywords_may_differ_in_case_and_other_text_is_kept():
    limits = validated(Limits, {"time_limit": 5, "clock": " Wall", "label": " Wall"}, "spec")
    assert (limits.clock, limits.label) == ("wall", " Wall")
    assert validated(Limits, {"time_limit": 5, "clock": "\n"}, "spec").clock == "\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({}, "spec: time_limit: this key is missing"),
        ({"time_limit": 1, "seed": 2}, "spec: unknown key 'seed'; did you mean 'seeds'"),
        ({"time_limit": 1, "time-limit": 2}, "given twice"),
        ({"time_limit": None}, "spec: time_limit: this has no value"),
        ({"time_limit": "soon"}, "spec: time_limit: input should be a valid integer.* not 'soon'"),
    ],
)
def test_a_bad_declaration_names_its_first_fault(content, message):
    with pytest.raises(UsageError, match=message):
        validated(Limits, content, "spec")


def test_suggestions():
    assert suggestion("ai4cod", ["AI4Code", "other"]) == "did you mean 'AI4Code'?"
    assert suggestion("nomad", ["nomad2018-predict-transparent"]).startswith("did you mean")
    assert suggestion("zzz", ["a", "b"]) == "choose from a, b"
    assert suggestion("zzz", map(str, range(99)), "see the list") == "see the list"
    assert suggestion("a, B", ["a", "b"]) == "give one name at a time, without commas"
