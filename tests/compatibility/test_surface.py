from pathlib import Path

from tests.compatibility.surface import surface

PINNED = set(Path(__file__).with_name("surface.txt").read_text().splitlines())


def test_nothing_that_was_released_is_gone_or_changed():
    assert PINNED - set(surface()) == set()


def test_what_is_new_is_pinned_too():
    """Add the lines to surface.txt; never take one out."""
    assert set(surface()) - PINNED == set()
