import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from mlebench_ray.text import one_line, printable

ANY_TEXT = st.text(st.characters(exclude_categories=()))


def test_terminal_escapes_are_spelled_out():
    assert printable("\x1b[2Jgone\r\x9b\u202e") == r"\x1b[2Jgone\r\x9b\u202e"


def test_ordinary_text_is_kept():
    assert printable("naïve\t猫 \\ 🙂\n") == "naïve\t猫 \\ 🙂\n"


def test_one_line_joins_lines():
    assert one_line(ValueError(" a\r\n  b\u2028c ")) == "a b c"


@given(ANY_TEXT)
def test_no_control_or_surrogate_survives(text):
    assert not {unicodedata.category(char) for char in printable(text) if char not in "\t\n"} & {"Cc", "Cs"}
    assert len(one_line(text).splitlines()) <= 1
