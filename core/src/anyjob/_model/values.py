"""Checks that turn what a user passes for a field into its one stored form."""

import os
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NoReturn, TypeVar

from anyjob._model.errors import BadParameter

K = TypeVar("K")
V = TypeVar("V")


class FrozenDict(dict[K, V]):
    """Unlike MappingProxyType, this can be hashed, pickled and written as JSON."""

    __slots__ = ()

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("this mapping is read-only")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


EMPTY: FrozenDict[Any, Any] = FrozenDict()


def text(value: object) -> str:
    if not isinstance(value, str):
        if not isinstance(value, os.PathLike):
            raise BadParameter(f"expected text, not {type(value).__name__}.")
        value = os.fsdecode(value)
    if "\0" in value:
        raise BadParameter("a NUL character cannot be passed to a program.")
    if not value.isascii():
        try:
            value.encode(errors="surrogateescape")
        except UnicodeEncodeError as error:
            raise BadParameter(f"it is not valid Unicode ({error.reason}).") from None
    return value if type(value) is str else str.__str__(value)  # An enum's member, say, formats as its name.


def word(value: object) -> str:
    if value == "":
        raise BadParameter("it cannot be empty.")
    return text(value)


def text_or_number(value: object) -> str:
    return str(value) if type(value) in (int, float) else text(value)


def items(value: object) -> Iterable[Any]:
    if type(value) is list or type(value) is tuple:
        return value
    if isinstance(value, str | bytes | Mapping | set | frozenset) or not isinstance(value, Iterable):
        raise BadParameter(f'expected a list such as ["-n", "4"], not {type(value).__name__}.')
    return value


def arguments(value: object) -> tuple[str, ...]:
    return _texts(tuple(items(value)))


def _texts(listed: tuple[Any, ...]) -> tuple[str, ...]:
    """Checks all at once where they are plain text already, as there may be thousands."""
    if set(map(type, listed)) != {str}:
        return tuple(map(text_or_number, listed))
    text("".join(listed))
    return listed


def words(value: object) -> tuple[str, ...]:
    return (word(value),) if isinstance(value, str) else tuple(map(word, items(value)))


def mapping(value: object) -> Mapping[Any, Any]:
    if type(value) is not dict and not isinstance(value, Mapping):
        raise BadParameter(f"expected a dictionary, not {type(value).__name__}.")
    return value


def environment(value: object) -> FrozenDict[str, str]:
    variables = mapping(value)
    for name in variables:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise BadParameter(f"{name!r} is not a variable name. Use letters, digits and underscores.")
    return FrozenDict(zip(_texts(tuple(variables)), _texts(tuple(variables.values())), strict=True))


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise BadParameter(f"expected True or False, not {value!r}.")
    return value


def integer(value: object) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise BadParameter(f"expected a whole number, not {value!r}.")
    return int(value.__index__())


def count(value: object) -> int:
    if (number := integer(value)) < 1:
        raise BadParameter(f"expected 1 or more, not {number}.")
    return number


def count_or_range(value: object) -> int | tuple[int, int]:
    if not isinstance(value, tuple | list):
        return count(value)
    if len(value) != 2 or count(value[0]) > count(value[1]):
        raise BadParameter(f"expected a count or (minimum, maximum), not {value!r}.")
    least, most = map(count, value)
    return least if least == most else (least, most)


def resources(value: object) -> FrozenDict[str, int]:
    for name in mapping(value):
        if not word(name).translate(dict.fromkeys(b"_-.:/")).isalnum():
            raise BadParameter(f"{name!r} is not a resource name. Use letters, digits and _-.:/")
    return FrozenDict({name: count(amount) for name, amount in mapping(value).items()})


def moment(value: object) -> datetime:
    """A time without a zone is the client's local time."""
    try:
        return (value if isinstance(value, datetime) else datetime.fromisoformat(text(value))).astimezone(UTC)
    except (ValueError, OverflowError):
        raise BadParameter(f'expected a datetime or text such as "2030-01-31T18:00", not {value!r}.') from None


def job_ids(value: object) -> tuple[str, ...]:
    listed = [value] if isinstance(value, str) or hasattr(value, "id") else items(value)
    ids = [getattr(job, "id", job) for job in listed]
    if None in ids:
        raise BadParameter("one of these jobs has not been submitted, so it has no id yet.")
    return tuple(dict.fromkeys(map(word, ids)))


def is_url(place: str) -> bool:
    """Of a staged file's far side. A file of such a name needs ./ in front."""
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+:/|mailto:|rns:", place) is not None


def transfers(value: object) -> tuple[tuple[str, str], ...]:
    """(source, destination) pairs. A lone path keeps its name, as does one that goes into "directory/"."""
    pairs = []
    for item in value.items() if isinstance(value, Mapping) else items(value):
        pair = item if isinstance(item, tuple | list) else (item, ".")
        if len(pair) != 2:
            raise BadParameter(f"expected a path or (source, destination), not {item!r}.")
        source, destination = map(word, pair)
        if destination == "." or destination.endswith("/"):
            destination = os.path.join(destination, os.path.basename(os.path.normpath(source)))
            destination = destination if is_url(destination) else os.path.normpath(destination)
        pairs.append((source, destination))
    return tuple(pairs)


def native(value: object) -> FrozenDict[str, FrozenDict[str, str | bool | None]]:
    def setting(item: object) -> str | bool | None:
        return item if item is None or isinstance(item, bool) else text_or_number(item)

    return FrozenDict(
        {
            word(adaptor): FrozenDict({word(name): setting(item) for name, item in mapping(options).items()})
            for adaptor, options in mapping(value).items()
        }
    )
