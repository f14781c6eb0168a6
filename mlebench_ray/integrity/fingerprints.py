"""Code as the runs of tokens in its syntax tree, which renaming, comments and formatting leave alone."""

import functools
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import tree_sitter_python
from numpy.typing import NDArray
from tree_sitter import Language, Node, Parser

from mlebench_ray.integrity.code import Code
from mlebench_ray.results.findings import Passage

RUN_TOKENS = 20  # about a line and a half

_MAGIC_LINE = re.compile(r"^[ \t]*(!(?!=)|%%?[A-Za-z]).*", re.MULTILINE)
_TOP_STATEMENT = re.compile(r"\n(?=[A-Za-z_])(?!(?:else|elif|except|finally)\b)")
_CHATTER = re.compile(rb"\(*\s*(print|display|get_ipython|(logging|logger|log)\s*\.\s*\w+)\s*\(")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

_DROPPED = (
    *("comment", "line_continuation", "type", "pass_statement", "print_statement"),
    *("import_statement", "import_from_statement", "future_import_statement"),
)
# These stand for nothing but their children.
_TRANSPARENT = ("module", "parenthesized_expression", "typed_parameter", "with_clause", "with_item", "ERROR")
_STRINGS = ("string", "concatenated_string")
_LEAVES = ("identifier", "string", "integer", "true", "none")
_SAME_AS = {
    "concatenated_string": "string",
    "float": "integer",
    "false": "true",
    "expression_list": "tuple",
    "pattern_list": "tuple",
    "tuple_pattern": "tuple",
    "typed_default_parameter": "default_parameter",
}
# These have any number of children, so their end says something.
_CLOSED = ("block", "argument_list", "parameters", "list", "tuple", "set", "dictionary", "subscript")
_OPERATORS = ("+", "-", "/", "//", "%", "@", "&", "|", "<", "<=", "==", "!=", ">=", ">", "and", "or")

_DROP, _PASS_THROUGH, _LEAF, _OPEN, _OPEN_AND_CLOSE, _STATEMENT, _GENERATOR = range(7)
_END = 0


@dataclass(frozen=True)
class Fingerprints:
    code: Code
    hashes: NDArray[np.uint64]  # of the run that starts at each token
    lines: NDArray[np.int32]  # of each token, from 0

    @functools.cached_property
    def distinct(self) -> NDArray[np.uint64]:
        """A line that is repeated a hundred times counts once."""
        return np.unique(self.hashes)

    @functools.cached_property
    def places(self) -> dict[int, list[int]]:
        """Where each run starts."""
        found: dict[int, list[int]] = {}
        for place, run in enumerate(self.hashes.tolist()):
            found.setdefault(run, []).append(place)
        return found

    def passage(self, start: int, end: int) -> Passage:
        """The lines that hold these tokens."""
        return self.code.passage(int(self.lines[start]), int(self.lines[end - 1]))


def fingerprints_of(code: Code, run_tokens: int = RUN_TOKENS) -> Fingerprints:
    tokens: list[int] = []
    lines: list[int] = []
    for offset, root in _trees(code):
        for token, line in _tokens(root):
            tokens.append(token)
            lines.append(offset + line)
    numbers = np.array(tokens, np.uint64)
    hashes = np.zeros(max(len(tokens) - run_tokens + 1, 0), np.uint64)
    for shift in range(run_tokens):
        hashes = (hashes ^ hashes >> np.uint64(29)) * _MULTIPLIER + numbers[shift : shift + len(hashes)]
    return Fingerprints(code, hashes, np.array(lines, np.int32))


def _trees(code: Code) -> Iterator[tuple[int, Node]]:
    """Each with its first line. A quote or bracket left open must not swallow what follows it."""
    parser, offset = Parser(_grammar()[0]), 0
    for cell in code.cells:
        text = _MAGIC_LINE.sub("", cell)
        root = parser.parse(text.encode()).root_node
        for part in _TOP_STATEMENT.split(text) if root.has_error else [text]:
            yield offset, root if part == text else parser.parse(part.encode()).root_node
            offset += part.count("\n") + 1


def _tokens(root: Node) -> Iterator[tuple[int, int]]:
    """Each token with its line. No recursion, since the code may nest without limit."""
    roles = _grammar()[1]
    line = 0
    waiting: list[Node | None] = [root]
    while waiting:
        if (node := waiting.pop()) is None:
            yield _END, line
            continue
        role, token = roles.get(node.kind_id, (_PASS_THROUGH, _END))
        if role == _STATEMENT and node.child_count > 1:  # `a, b` is `(a, b)`
            role, token = _OPEN_AND_CLOSE, _number("tuple")
        if role == _DROP or (role == _STATEMENT and _says_nothing(node)):
            continue
        if role != _PASS_THROUGH and role != _STATEMENT:
            line = node.start_point[0]
            # `f(x for x in y)` is `f((x for x in y))`.
            if role == _GENERATOR and node.parent and node.parent.type == "call":
                yield _number("argument_list"), line
                waiting.append(None)
            yield token, line
        if role == _OPEN_AND_CLOSE:
            waiting.append(None)
        if role != _LEAF:
            waiting += reversed(node.children)


def _says_nothing(statement: Node) -> bool:
    """A docstring, a message or a line like `x = 0`, which can be put anywhere at no cost."""
    if not (inner := statement.child(0) if statement.child_count else None):
        return True
    if (kind := inner.type) in ("assignment", "augmented_assignment"):
        value = inner.child_by_field_name("right")
        while value and value.type == "parenthesized_expression":
            value = next((child for child in value.named_children if child.type != "comment"), None)
        return not value or not value.named_child_count or value.type in _STRINGS
    return kind in _STRINGS or (
        kind in ("call", "parenthesized_expression") and bool(_CHATTER.match(statement.text or b""))
    )


@functools.cache
def _grammar() -> tuple[Language, dict[int, tuple[int, int]]]:
    """The language, and the role and token of each kind of node."""
    language = Language(tree_sitter_python.language())
    roles = {}
    for kind_id in range(language.node_kind_count):
        kind = language.node_kind_for_id(kind_id) or ""
        kind = _SAME_AS.get(kind, kind)
        role = _role(kind) if language.node_kind_is_named(kind_id) else _LEAF if kind in _OPERATORS else _DROP
        roles[kind_id] = role, _number(kind)
    return language, roles


def _number(kind: str) -> int:
    return zlib.crc32(kind.encode())


def _role(kind: str) -> int:
    kinds = {
        _DROP: _DROPPED,
        _PASS_THROUGH: _TRANSPARENT,
        _LEAF: _LEAVES,
        _OPEN_AND_CLOSE: _CLOSED,
        _STATEMENT: ("expression_statement",),
        _GENERATOR: ("generator_expression",),
    }
    return next((role for role, listed in kinds.items() if kind in listed), _OPEN)
