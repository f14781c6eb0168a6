"""Code as runs of syntax tokens and as statements, which renaming, comments and formatting leave alone."""

import functools
import itertools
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
MAX_STATEMENT_WEIGHT = 40  # in tokens; two solutions may well list the same hundred columns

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
_STATEMENT_KIND = re.compile(r"\w+_(statement|definition)|(elif|else|except|finally|case)_clause")

_DROP, _PASS_THROUGH, _LEAF, _OPEN, _OPEN_AND_CLOSE, _STATEMENT, _GENERATOR = range(7)
_ROLES = {  # any other named node is _OPEN
    **dict.fromkeys(_DROPPED, _DROP),
    **dict.fromkeys(_TRANSPARENT, _PASS_THROUGH),
    **dict.fromkeys(_LEAVES, _LEAF),
    **dict.fromkeys(_CLOSED, _OPEN_AND_CLOSE),
    "expression_statement": _STATEMENT,
    "generator_expression": _GENERATOR,
}
_END, _NEW_STATEMENT = 0, -1


@dataclass(frozen=True)
class Fingerprints:
    code: Code
    hashes: NDArray[np.uint64]  # of the run that starts at each token
    lines: NDArray[np.int32]  # of each token, from 0
    statements: list[int]  # the hash of each; that of a loop or a function is of its header alone
    bounds: list[int]  # the token at which each statement starts, and the end of the last

    @functools.cached_property
    def distinct(self) -> NDArray[np.uint64]:
        """A line that is repeated a hundred times counts once."""
        return np.unique(self.hashes)

    @functools.cached_property
    def neighbours(self) -> tuple[NDArray[np.uint64], NDArray[np.float64]]:
        """The distinct pairs of a statement and the next, and the mean of their numbers of tokens."""
        pairs, first = np.unique(self.pairs(1), return_index=True)
        weights = np.minimum(np.diff(self.bounds), MAX_STATEMENT_WEIGHT)
        return pairs, (weights[first] + weights[first + 1]) / 2

    def pairs(self, distance: int) -> NDArray[np.uint64]:
        """Each statement with the one that many places later."""
        hashes = np.array(self.statements, np.uint64)
        return hashes[:-distance] << np.uint64(32) | hashes[distance:]

    def passage(self, start: int, end: int) -> Passage:
        """The lines that hold these tokens."""
        return self.code.passage(int(self.lines[start]), int(self.lines[end - 1]))


def fingerprints_of(code: Code, run_tokens: int = RUN_TOKENS) -> Fingerprints:
    tokens: list[int] = []
    lines: list[int] = []
    starts = {0}
    for offset, root in _trees(code):
        for token, line in _tokens(root):
            if token == _NEW_STATEMENT:
                starts.add(len(tokens))
            else:
                tokens.append(token)
                lines.append(offset + line)
    numbers = np.array(tokens, np.uint64)
    hashes = np.zeros(max(len(tokens) - run_tokens + 1, 0), np.uint64)
    for shift in range(run_tokens):
        hashes = (hashes ^ hashes >> np.uint64(29)) * _MULTIPLIER + numbers[shift : shift + len(hashes)]
    bounds = sorted(starts | {len(tokens)})
    # Without the _END tokens after it, a statement is the same whether or not it closes its block.
    statements = [zlib.crc32(numbers[a:b].tobytes().rstrip(b"\0")) for a, b in itertools.pairwise(bounds)]
    return Fingerprints(code, hashes, np.array(lines, np.int32), statements, bounds)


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
        role, token, is_statement = roles.get(node.kind_id, (_PASS_THROUGH, _END, False))
        if role == _STATEMENT and node.child_count > 1:  # `a, b` is `(a, b)`
            role, token = _OPEN_AND_CLOSE, _number("tuple")
        if role == _DROP or (role == _STATEMENT and _says_nothing(node)):
            continue
        if is_statement:
            yield _NEW_STATEMENT, line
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
def _grammar() -> tuple[Language, dict[int, tuple[int, int, bool]]]:
    """The language, and for each kind of node its role, its token and whether it starts a statement."""
    language = Language(tree_sitter_python.language())
    roles = {}
    for kind_id in range(language.node_kind_count):
        kind = language.node_kind_for_id(kind_id) or ""
        kind = _SAME_AS.get(kind, kind)
        if_unnamed = _LEAF if kind in _OPERATORS else _DROP
        role = _ROLES.get(kind, _OPEN) if language.node_kind_is_named(kind_id) else if_unnamed
        roles[kind_id] = role, _number(kind), bool(_STATEMENT_KIND.fullmatch(kind))
    return language, roles


def _number(kind: str) -> int:
    return zlib.crc32(kind.encode())
