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

RUN_TOKENS = 20  # about a line and a half

_MAGIC_LINE = re.compile(r"^[ \t]*(!(?!=)|%%?[A-Za-z]).*", re.MULTILINE)
_CHATTER = re.compile(rb"\(*\s*(print|display|get_ipython|(logging|logger|log)\s*\.\s*\w+)\s*\(")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

_DROPPED = (
    *("comment", "line_continuation", "type", "pass_statement", "print_statement"),
    *("import_statement", "import_from_statement", "future_import_statement"),
)
# These stand for nothing but their children.
_TRANSPARENT = ("module", "parenthesized_expression", "typed_parameter", "with_clause", "with_item", "ERROR")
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
    hashes: NDArray[np.uint64]  # of the run that starts at each token
    lines: list[int]  # of each token, from 0

    @functools.cached_property
    def distinct(self) -> NDArray[np.uint64]:
        """A line that is repeated a hundred times counts once."""
        return np.unique(self.hashes)


def fingerprints_of(code: Code, run_tokens: int = RUN_TOKENS) -> Fingerprints:
    tokens: list[int] = []
    lines: list[int] = []
    parser, offset = Parser(_grammar()[0]), 0
    # Cell by cell, so that a quote left open in one does not swallow the others.
    for cell in code.cells:
        for token, line in _tokens(parser.parse(_MAGIC_LINE.sub("", cell).encode()).root_node):
            tokens.append(token)
            lines.append(offset + line)
        offset += cell.count("\n") + 1
    numbers = np.array(tokens, np.uint64)
    hashes = np.zeros(max(len(tokens) - run_tokens + 1, 0), np.uint64)
    for shift in range(run_tokens):
        hashes = (hashes ^ hashes >> np.uint64(29)) * _MULTIPLIER + numbers[shift : shift + len(hashes)]
    return Fingerprints(hashes, lines)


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
        if role == _DROP or (role == _STATEMENT and _does_nothing(node)):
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


def _does_nothing(statement: Node) -> bool:
    """A docstring or a message, which can be put anywhere at no cost."""
    kind = statement.children[0].type if statement.child_count else ""
    return kind in ("string", "concatenated_string") or (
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
