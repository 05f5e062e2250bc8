"""Durations and sizes. A unit is always written, and rounding never grants less."""

import re
from datetime import timedelta

from anyjob._model.errors import BadParameter

_NUMBER = r"([0-9]{1,18})(?:\.([0-9]{1,18}))?"
_SIZE = rf"{_NUMBER} *([a-z]+)"
_TERM = rf"{_SIZE} *"
_CLOCK = r"(?:([0-9]{1,6})-)?([0-9]{1,6}):([0-5][0-9]):([0-5][0-9])"
_SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
}
_BYTES: dict[str, int] = {
    "b": 1,
    **{f"{prefix}b": 1000**power for power, prefix in enumerate("kmgtp", 1)},
    **{f"{prefix}ib": 1024**power for power, prefix in enumerate("kmgtp", 1)},
}
_SECOND = timedelta(seconds=1)
_LONGEST = timedelta(days=3650)


class Size(int):
    """A number of bytes. Unlike a bare number it has a unit, so a description accepts it."""

    __slots__ = ()

    def rounded_up(self, unit: str) -> int:
        """How many whole `unit`s ("MiB", "GB") hold this size."""
        return -(-self // _BYTES[unit.lower()])


def _scaled(whole: str, fraction: str | None, factor: int) -> int:
    digits = fraction or ""
    divisor: int = 10 ** len(digits)
    return -(-int(whole + digits) * factor // divisor)


def parse_duration(value: object) -> timedelta:
    """Accepts "2h", "1h30m", "24:00:00", "2-12:00:00" or a timedelta; gives whole seconds."""
    text = value.strip().lower() if isinstance(value, str) else ""
    if isinstance(value, timedelta):
        seconds = -(-value // _SECOND)
    elif clock := re.fullmatch(_CLOCK, text):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        seconds += ((days * 24 + hours) * 60 + minutes) * 60
    elif re.fullmatch(f"(?:{_TERM}){{1,4}}", text) and all(t[2] in _SECONDS for t in re.findall(_TERM, text)):
        seconds = sum(_scaled(whole, part, _SECONDS[unit]) for whole, part, unit in re.findall(_TERM, text))
    else:
        raise BadParameter(f'{value!r} is not a duration with a clear unit. Write "90m", "2h" or "01:30:00".')
    if not 0 < seconds <= _LONGEST.total_seconds():
        raise BadParameter(f"{value!r} must be more than zero and at most {_LONGEST.days} days.")
    return timedelta(seconds=seconds)


def duration_text(value: object) -> str:
    """For an `Option`, whose value has to be storable."""
    return f"{parse_duration(value).total_seconds():.0f}s"


def parse_size(value: object) -> Size:
    """Accepts "8GiB" (powers of 1024) or "8GB" (powers of 1000). "8G" could be either, and is refused."""
    text = value.strip().lower() if isinstance(value, str) else ""
    if isinstance(value, Size):
        size = value
    elif (match := re.fullmatch(_SIZE, text)) and match[3] in _BYTES:
        size = Size(_scaled(match[1], match[2], _BYTES[match[3]]))
    else:
        raise BadParameter(f'{value!r} is not a size with a clear unit. Write "8GiB", "8GB" or "512MiB".')
    if size <= 0:
        raise BadParameter(f"{value!r} must be more than zero.")
    return size
