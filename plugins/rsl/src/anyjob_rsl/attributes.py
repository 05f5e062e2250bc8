"""A job's attributes, which a dialect takes one by one. Whatever it leaves is an obstacle."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from anyjob import BadParameter, JobDescription
from anyjob.adaptor import Draft, Reading
from anyjob_rsl.parser import Clause, Joined, Node, Variable, canonical

LONGEST = 1 << 22
"""How many characters may take the place of variables."""
MARK = "\0"
"""Stands on both sides of the name of a variable that the file leaves to the service."""
_ALWAYS_SET = ("HOME", "LOGNAME")

Value: TypeAlias = "str | list[Value]"
Meaning = TypeVar("Meaning")


class Unfit(Exception):
    """Why the attribute that is being read cannot be carried over."""


class Dialect(NamedTuple):
    """Names are `canonical`, apart from those in `native`."""

    name: str
    adaptor: str
    touching_joins: bool
    read: Callable[["Attributes"], None]
    own: Iterable[str]
    """Those of the attributes that `read` takes which the other dialect lacks."""
    native: Iterable[str]
    needless: Mapping[str, str]
    """Each with the reason."""
    impossible: Mapping[str, tuple[str, str | None]]
    """Each with the reason, and the field that can take its place."""

    @property
    def peculiar(self) -> list[str]:
        """All the attributes that the other dialect lacks."""
        return [*self.own, *map(canonical, self.native), *self.needless, *self.impossible]


class Attributes(Draft):
    def __init__(self, clauses: list[Clause]) -> None:
        super().__init__()
        self._variables: dict[str, str] = {}
        self._room = LONGEST
        self._left: dict[str, list[Clause]] = {}
        for clause in clauses:
            self._left.setdefault(canonical(clause.spelling), []).append(clause)
        self._written = dict(self._left)
        for clause in self._left.pop("rslsubstitution", ()):
            self._define(clause)

    def __contains__(self, name: str) -> bool:
        return canonical(name) in self._left

    def take(
        self, name: str, field: str | None, meaning: Callable[[list[Value]], Meaning], *, repeats: bool = False
    ) -> Meaning | None:
        """What its values mean. None if it is missing, or an obstacle because `meaning` raises `Unfit`."""
        if clauses := self._left.pop(canonical(name), None):
            try:
                return meaning(self._values(clauses, repeats))
            except Unfit as reason:
                self.obstacle(name, str(reason), field)
        return None

    def each(self, name: str, field: str, meaning: Callable[[Value], Meaning]) -> list[Meaning]:
        """Likewise for a list, where one unfit value leaves the others."""
        meanings = []
        for value in self.take(name, field, list, repeats=True) or ():
            try:
                meanings.append(meaning(value))
            except Unfit as reason:
                self.obstacle(name, str(reason), field)
        return meanings

    def text(self, name: str, field: str | None = None) -> str:
        """One value with no variables left in it. Empty if it is missing or an obstacle."""
        return self.take(name, field, _text) or ""

    def number(self, name: str, field: str) -> int:
        return self.take(name, field, _number) or 0

    def flag(self, name: str, field: str | None = None) -> bool:
        return self.take(name, field, _flag) or False

    def add(self, field: str, *items: object) -> None:
        self.fields.setdefault(field, []).extend(items)

    def set(self, name: str, field: str, value: Any) -> None:
        """For a value that a job description may refuse."""
        try:
            JobDescription("-", **{field: value})
        except BadParameter as error:
            self.obstacle(name, str(error).rstrip("."), field)
        else:
            self.fields[field] = value

    def keep(self, adaptor: str, name: str, text: str) -> None:
        self.native(adaptor)[name] = text
        self.note(name, f"only {adaptor}:// understands it, and gets it as a native option")

    def note(self, attribute: str, reason: str) -> None:
        super().note(self._written[canonical(attribute)][0].spelling, reason)

    def obstacle(self, attribute: str, reason: str, field: str | None = None) -> None:
        first = self._written[canonical(attribute)][0]
        super().obstacle(first.spelling, f"line {first.line}: {reason}", field)

    def read_as(self, dialect: Dialect) -> Reading:
        dialect.read(self)
        self.fields["queue"] = self.text("queue", "queue")
        if self.flag("dry_run"):
            self.obstacle("dry_run", "the job would really run. Use Service.render to see what would be sent")
        for name in dialect.native if self._left else ():
            if (text := self.take(name, None, _text)) is not None:
                self.keep(dialect.adaptor, name, text)
        for name in self._left:
            if name in dialect.needless:
                self.note(name, dialect.needless[name])
            else:
                unknown = f"{dialect.name} has no such attribute that anyjob knows", None
                self.obstacle(name, *dialect.impossible.get(name, unknown))
        return self.reading()

    def _define(self, clause: Clause) -> None:
        if clause.alternative or clause.operator != "=":
            self.obstacle(clause.spelling, "it must be written with =, and not among alternatives")
        for pair in clause.values:
            match self._evaluated(pair, clause.line):
                case [str(name), str(value)]:
                    self._variables[name] = value
                case _:
                    self.obstacle(clause.spelling, "each of its values must be (name value)")

    def _values(self, clauses: list[Clause], repeats: bool) -> list[Value]:
        if any(clause.alternative for clause in clauses):
            raise Unfit("it is one of several alternatives, and a job description makes no choices")
        if operators := {clause.operator for clause in clauses} - {"="}:
            raise Unfit(f"only = can be carried over, and not {min(operators)}")
        first, *others = [[self._evaluated(node, clause.line) for node in clause.values] for clause in clauses]
        if repeats:
            return first + [value for values in others for value in values]
        if any(values != first for values in others):
            raise Unfit(f"it is given again on line {clauses[-1].line}, with another value")
        return first

    def _evaluated(self, node: Node, line: int) -> Value:
        if isinstance(node, str):
            return node
        if isinstance(node, list):
            return [self._evaluated(inner, line) for inner in node]
        pieces = node.pieces if isinstance(node, Joined) else [node]
        return "".join(piece if isinstance(piece, str) else self._replaced(piece, line) for piece in pieces)

    def _replaced(self, variable: Variable, line: int) -> str:
        match self._evaluated(variable.values, line):
            case [str(name)] if MARK not in name:
                text = self._variables.get(name, f"{MARK}{name}{MARK}")
            case [str(name), str(default)] if MARK not in name:
                text = self._variables.get(name, f"{MARK}{name}{MARK}" if name in _ALWAYS_SET else default)
            case _:
                raise BadParameter(f"line {line}: a variable is written $(NAME) or $(NAME default).")
        self._room -= len(text)
        if self._room < 0:
            raise BadParameter(f"line {line}: with their variables replaced, the values exceed {LONGEST} characters.")
        return text


def _text(values: Value) -> str:
    return plain(single(values))


def _number(values: Value) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,9}|", text := _text(values).strip()):
        raise Unfit(f"{text[:40]!r} is not a whole number from 0 to 999999999")
    return int(text or 0)


def _flag(values: Value) -> bool:
    if (text := _text(values).strip().lower()) not in ("yes", "true", "no", "false", ""):
        raise Unfit(f"{text[:40]!r} is neither yes nor no")
    return text in ("yes", "true")


def single(values: Value) -> str:
    match values:
        case [str(text)]:
            return text
    raise Unfit("it takes one value, without parentheses. Quote one that has spaces")


def words(values: Value) -> list[str]:
    texts = [value for value in values if isinstance(value, str)]
    if isinstance(values, str) or len(texts) < len(values):
        raise Unfit("it takes a list of values, without parentheses")
    return texts


def pair(value: Value) -> tuple[str, str]:
    match value:
        case [str(first), str(second)]:
            return first, second
    raise Unfit("each of its values must be a pair in parentheses")


def plain(text: str) -> str:
    if MARK in text:
        raise undefined(text.split(MARK)[1])
    return text


def undefined(name: str) -> Unfit:
    return Unfit(f"$({name[:60]}) has no value here. Define it with rsl_substitution")


def variable_name(name: str) -> str:
    if not (plain(name).isascii() and name.isidentifier()):
        raise Unfit(f"{name[:40]!r} is not a variable name. Use letters, digits and underscores")
    return name
