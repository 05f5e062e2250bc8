"""ClassAd syntax. Constants and lists of them are read; other expressions are checked and kept as text."""

import re
from typing import NamedTuple, NoReturn, TypeAlias

from anyjob import BadParameter

DEEPEST = 32
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
# No group is possessive, as early releases of Python 3.11 match those wrongly.
_TOKEN = re.compile(
    rf"""(?:\s++|\#[^\n]*+|//[^\n]*+|/\*.*?\*/)*
    (?:(?P<string>"(?:[^"\\\n]++|\\.)*")
    |(?P<number>(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)
    |(?P<operator>=[?!]=|[=!<>]=|&&|\|\||>>>?|<<|/(?!\*)|[-+*%<>&|^?:]|(?i:isnt|is)\b)
    |(?P<name>{NAME}|'[^'\n]++')
    |(?P<sign>[][{{}}(),;=.!~])
    |(?P<stray>.+)|(?P<end>))""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)", re.DOTALL)
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\n": ""}
_STRAYS = {'"': "a string is not closed on its line", "/": "a comment is not closed"}

Value: TypeAlias = "str | int | bool | list[Value] | None"
"""None stands for whatever is not a constant."""


class Attribute(NamedTuple):
    name: str
    value: Value
    source: str
    """The expression, as it is written."""
    line: int


def parse(text: str) -> list[Attribute]:
    """One record, with or without its brackets."""
    parser = _Parser(text)
    bracketed = parser.took("[")
    attributes = parser.record("]" if bracketed else "", 0)
    parser.took(";")
    parser.expect("", "after the closing ]")
    return attributes


def expression(text: str) -> str:
    """The same on one line. Raises `BadParameter` unless it is exactly one expression."""
    parser = _Parser(text)
    parser.expression(0)
    parser.expect("", "after the expression")
    return _TOKEN.sub(_tidied, text).strip()


def _tidied(token: re.Match[str]) -> str:
    """With one space in place of the spaces and comments before it."""
    text = token[token.lastgroup or 0]
    return text if text == token[0] else f" {text}"


def quote(text: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda control: f"\\{ord(control[0]):03o}", escaped) + '"'


def _unescaped(escape: re.Match[str]) -> str:
    """Any other escape stands for its character, as in the guide's "file1\\\\\\&file2"."""
    code = escape[1]
    return (
        bytes([int(code, 8)]).decode(errors="surrogateescape") if code[0] in "01234567" else _CONTROLS.get(code, code)
    )


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._kinds: list[str] = []
        self._texts: list[str] = []
        self._starts: list[int] = []
        for token in _TOKEN.finditer(text):
            self._kinds.append(kind := token.lastgroup or "")
            self._texts.append(token[kind])
            self._starts.append(token.start(kind))
        self._at = self._counted = 0
        self._line = 1

    def took(self, text: str) -> bool:
        taken = self._texts[self._at] == text
        self._at += taken and self._kinds[self._at] != "end"
        return taken

    def expect(self, text: str, where: str) -> None:
        if not self.took(text):
            self.refuse(f"{text or 'nothing'} {where}")

    def refuse(self, wanted: str) -> NoReturn:
        kind, text = self._kinds[self._at], self._texts[self._at]
        if kind == "stray":
            trouble = _STRAYS.get(text[0], f"{text[0]!r} has no meaning in JDL. Use straight quotes, and UTF-8")
            raise BadParameter(f"line {self._line_number()}: {trouble}.")
        # A string is not shown, as it may hold a secret.
        found = {"end": "the end", "string": "a string"}.get(kind, text[:40])
        raise BadParameter(f"line {self._line_number()}: expected {wanted}, and found {found}.")

    def _line_number(self) -> int:
        start, self._counted = self._counted, self._starts[self._at]
        self._line += self._text.count("\n", start, self._counted)
        return self._line

    def record(self, closing: str, depth: int) -> list[Attribute]:
        attributes = []
        while not self.took(closing):
            if self.took(";"):
                continue
            if self._kinds[self._at] != "name":
                self.refuse(f"an attribute's name{closing and ' or ]'}")
            name, line = self._texts[self._at], self._line_number()
            self._at += 1
            self.expect("=", f"after {name[:40]}")
            start = self._starts[self._at]
            value = self.expression(depth)
            source = "" if depth else self._text[start : self._starts[self._at]]
            attributes.append(Attribute(name.strip("'"), value, source, line))
            if self._texts[self._at] != closing:
                self.expect(";", f"after the value of {name[:40]}")
        return attributes

    def expression(self, depth: int) -> Value:
        if depth > DEEPEST:
            raise BadParameter(f"line {self._line_number()}: brackets are nested more than {DEEPEST} deep.")
        value = self._operand(depth + 1)
        while self._kinds[self._at] == "operator":
            self._at += 1
            self._operand(depth + 1)
            value = None
        return value

    def _operand(self, depth: int) -> Value:
        signed = False
        while self._texts[self._at] in ("!", "~", "-", "+"):
            signed, self._at = True, self._at + 1
        value = self._primary(depth)
        while self._texts[self._at] in (".", "["):
            if self.took("["):
                self.expression(depth)
                self.expect("]", "after the subscript")
            elif self.took(".") and self._kinds[self._at] == "name":
                self._at += 1
            else:
                self.refuse("a name after the dot")
            value = None
        return None if signed else value

    def _primary(self, depth: int) -> Value:
        kind, text = self._kinds[self._at], self._texts[self._at]
        if kind not in ("string", "number", "name") and text not in ("{", "[", "("):
            self.refuse("a value (text needs double quotes)")
        self._at += 1
        if kind == "string":
            return _ESCAPE.sub(_unescaped, text[1:-1])
        if kind == "number":
            return int(text) if text.isdigit() and len(text) < 19 else None
        if text == "{":
            return self._items("}", depth)
        if text == "(":
            value = self.expression(depth)
            self.expect(")", "to close the bracket")
            return value
        if text == "[":
            self.record("]", depth)
        elif self.took("("):
            self._items(")", depth)
        return {"true": True, "false": False}.get(text.lower())

    def _items(self, closing: str, depth: int) -> list[Value]:
        items = []
        while not self.took(closing):
            items.append(self.expression(depth))
            if self._texts[self._at] != closing:
                self.expect(",", f"or {closing} in the list")
        return items
