"""Reading tree-sitter's view of a shell script. Nothing here asks a node for its parent, which
would take time in proportion to its depth."""

import functools
import re
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser, Point

_SHORT_LINES = 25
# Enough to know a word or a test by. Nested text is not read again at every level.
_MOST_BYTES = 400
_MOST_WORDS = 40
_CHUNK, _MOST_PASSES, _SPARE_READS = 1024, 50, 20_000
_ASSIGNMENT = re.compile(rb"(?<!\w)(\w+):?=[\"']?(?:\$\{\w+:?-)?([\w./ -]{1,200})")
_LIBRARY = re.compile(
    rb"(?m)^[^#\n]{0,80}(?<!\S)(?:\.|source) [^\n;]{0,200}(?:lib|func|common|helper|util)"
)
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_NOT_STATEMENTS = ("comment", "elif_clause", "else_clause")


@functools.cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


class TooIntricate(Exception):
    """The parser would need more than linear time."""


def _parse(source: bytes) -> Node:
    """On some text the parser goes back again and again, so what it may read is rationed."""
    reads_left = _MOST_PASSES * (len(source) // _CHUNK + 1) + _SPARE_READS

    def read(offset: int, point: Point) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return source[offset : offset + _CHUNK] if reads_left >= 0 else b""

    root = _parser().parse(read).root_node
    if reads_left < 0:
        raise TooIntricate
    return root


class Script:
    def __init__(self, source: bytes):
        self.source = source
        # The grammar takes no here-string after another redirection. Offsets stay the same.
        self.root = _parse(source.replace(b"<<<", b"<  "))
        self.is_short = source.count(b"\n") <= _SHORT_LINES
        self.uses_a_library = bool(_LIBRARY.search(source))
        found = _ASSIGNMENT.findall(source)
        self._values = {name.decode(): value.decode().split() for name, value in found}

    def text(self, node: Node | None) -> str:
        """The start of a node's text."""
        return self.between(node.start_byte, node.end_byte) if node else ""

    def between(self, start: int, end: int) -> str:
        return self.source[start : min(end, start + _MOST_BYTES)].decode(errors="replace")

    def words(self, command: Node) -> list[str]:
        """A command's name and arguments, without their quotes."""
        nodes = [command.child_by_field_name("name"), *command.children_by_field_name("argument")]
        return [self.word(node) for node in nodes[:_MOST_WORDS]]

    def word(self, node: Node | None) -> str:
        return self.text(node).replace('"', "").replace("'", "").lstrip("\\")

    def expand(self, word: str) -> list[str]:
        """The words that the script last assigns to `$NAME`, or else the word itself."""
        variable = _VARIABLE.fullmatch(word)
        return (variable and self._values.get(variable[1])) or [word]

    def discards(self, statement: Node, inherited: bool) -> bool:
        """Whether stdout goes nowhere, once the statement's own redirections are made."""
        nowhere = {"1": inherited}
        for redirect in _file_redirects(statement):
            operator = next((part.type for part in redirect.children if not part.is_named), "")
            if ">" not in operator:
                continue
            descriptor = self.text(redirect.child_by_field_name("descriptor")) or "1"
            target = self.word(redirect.child_by_field_name("destination"))
            copied = operator == ">&" and nowhere.get(target, False)
            nowhere[descriptor] = (
                copied or operator == ">&-" or self.expand(target) == ["/dev/null"]
            )
        return nowhere["1"]


def _file_redirects(statement: Node) -> Iterator[Node]:
    for redirect in statement.children_by_field_name("redirect"):
        inner = redirect.named_children if redirect.type == "heredoc_redirect" else [redirect]
        yield from (each for each in inner if each.type == "file_redirect")


def statements(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if node.is_named and node.type not in _NOT_STATEMENTS]


def first_to_run(statement: Node) -> Node:
    """The part of a statement that sees the `$?` of the one before."""
    openers = ("if_statement", "while_statement", "list", "negated_command", "redirected_statement")
    while statement.type in openers and (inner := statement.named_child(0)):
        statement = inner
    return statement


def broken_at(root: Node) -> int | None:
    """The offset of the first thing that could not be parsed."""
    if not root.has_error:
        return None
    node = root
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node.start_byte
