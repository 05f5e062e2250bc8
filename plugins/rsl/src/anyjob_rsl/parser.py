"""From text to the relations of one job. Globus and ARC share this grammar."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from anyjob import BadParameter

DEEPEST = 32

_GAP = r"(?:\s++|\(\*.*?\*\))*"
_BARE = r"""[^\s()=<>!"'^#$\u2018\u2019\u201c\u201d]++"""
# Inside quotes, the quote is doubled. After ^, the next character is the quote.
_QUOTED = r"""(?:"[^"]*+")+(?!")|(?:'[^']*+')+(?!')|\^(?P<q>.)(?>.*?(?P=q))(?:(?P=q)(?>.*?(?P=q)))*(?!(?P=q))"""
_UNCLOSED = r"""(?:\(\*|["'^]).*"""
_TOKEN = re.compile(rf"({_GAP})(?:({_BARE}|{_QUOTED})|({_UNCLOSED}|[!<>]=|.|\Z))", re.DOTALL)
_QUOTES = ('"', "'", "^")
_GROUPS = ("&", "|", "+")


class Variable(NamedTuple):
    """`$(name)` or `$(name default)`."""

    values: "list[Node]"


class Joined(NamedTuple):
    """Pieces that make one value."""

    pieces: list[str | Variable]


Node: TypeAlias = "str | Variable | Joined | list[Node]"


class Clause(NamedTuple):
    spelling: str
    operator: str
    values: list[Node]
    line: int
    alternative: bool
    """It stands somewhere below a `|`."""


def canonical(name: str) -> str:
    return name.lower().replace("_", "")


class Parser:
    """For ARC all values that touch are one; for Globus only a variable and what is unquoted beside it."""

    def __init__(self, text: str, *, touching_joins: bool) -> None:
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise BadParameter(f"line {line}: there is a NUL character. Save the file as UTF-8 text.")
        # Each token is a literal or else a sign, and follows a gap. The last has neither.
        self._gaps, self._literals, _, self._signs = zip(*_TOKEN.findall(text), strict=True)
        self._touching_joins = touching_joins
        self._at = self._counted = 0
        self._line: int = 1 + self._gaps[0].count("\n")

    def job(self) -> list[Clause]:
        if self._literals[0] == "|":
            raise self._error("this is a choice between jobs, and not one job. Keep one of them")
        if self._literals[0] not in _GROUPS and self._signs[0] != "(":
            raise self._unexpected('a job such as &(executable="/bin/date")')
        clauses = list(self._group(0, alternative=False))
        if self._literals[self._at] or self._signs[self._at]:
            raise self._unexpected("( or the end of the file")
        return clauses

    def _group(self, depth: int, *, alternative: bool) -> Iterator[Clause]:
        kind = self._literals[self._at]
        self._at += bool(kind)
        while True:
            self._open(depth)
            if self._literals[self._at] in _GROUPS:
                yield from self._group(depth + 1, alternative=alternative or kind == "|")
            else:
                yield self._clause(depth + 1, alternative or kind == "|")
            self._expect(")")
            if self._signs[self._at] != "(":
                return
            if kind == "+":
                raise self._error("a second job starts here. Put each job into a file of its own")

    def _clause(self, depth: int, alternative: bool) -> Clause:
        line, name = self._line_number(), _unquoted(self._literals[self._at])
        if not name:
            raise self._unexpected("the name of an attribute")
        self._at += 1
        if (operator := self._signs[self._at]) not in ("=", "!=", "<", "<=", ">", ">="):
            raise self._unexpected(f"= after {name[:40]!r}")
        self._at += 1
        return Clause(name, operator, self._values(depth), line, alternative)

    def _values(self, depth: int) -> list[Node]:
        values: list[Node] = []
        while (sign := self._signs[self._at]) != ")" and (sign or self._literals[self._at]):
            values.append(self._sequence(depth) if sign == "(" else self._word(depth))
        return values

    def _sequence(self, depth: int) -> list[Node]:
        self._open(depth)
        values = self._values(depth + 1)
        self._expect(")")
        return values

    def _word(self, depth: int) -> Node:
        pieces: list[str | Variable] = []
        while True:
            if literal := self._literals[self._at]:
                self._at += 1
                pieces.append(_unquoted(literal))
            else:
                self._expect("$", "a value or ). Put a value that has such characters in straight quotes")
                pieces.append(Variable(self._sequence(depth)))
            if self._signs[self._at] == "#":
                self._at += 1
            elif self._gaps[self._at] or not self._joins(literal):
                return Joined(pieces) if len(pieces) > 1 else pieces[0]

    def _joins(self, previous: str) -> bool:
        """Whether the next token, which touches that one, belongs to the same value."""
        if not (literal := self._literals[self._at]) and self._signs[self._at] != "$":
            return False
        return self._touching_joins or not (previous.startswith(_QUOTES) or literal.startswith(_QUOTES))

    def _open(self, depth: int) -> None:
        if depth >= DEEPEST:
            raise self._error(f"parentheses are nested more than {DEEPEST} deep")
        self._expect("(")

    def _expect(self, sign: str, wanted: str = "") -> None:
        if self._signs[self._at] != sign:
            raise self._unexpected(wanted or sign)
        self._at += 1

    def _line_number(self) -> int:
        start, self._counted = self._counted, self._at
        self._line += "".join(self._literals[start : self._at] + self._gaps[start + 1 : self._at + 1]).count("\n")
        return self._line

    def _unexpected(self, wanted: str) -> BadParameter:
        sign = self._signs[self._at]
        if sign.startswith("(*"):
            return self._error("the comment that opens here is never closed with *)")
        if sign.startswith(_QUOTES):
            return self._error("the quote that opens here is never closed")
        first = (sign or self._literals[self._at])[:1]
        return self._error(f"found {repr(first) if first else 'the end of the file'} instead of {wanted}")

    def _error(self, what: str) -> BadParameter:
        return BadParameter(f"line {self._line_number()}: {what}.")


def _unquoted(literal: str) -> str:
    if not literal.startswith(_QUOTES):
        return literal
    quoted = literal.removeprefix("^")
    return quoted[1:-1].replace(quoted[0] * 2, quoted[0])
