"""Times as schedulers print and take them. What cannot be read is None, and rounding never grants less."""

import math
import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from anyjob.kit._numbers import number

# `strptime` would follow the client's locale.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_CTIME = re.compile(r"\w{3} (\w{3}) +(\d\d?) (\d\d):(\d\d):(\d\d) (\d{4})", re.ASCII)
_CLOCK = re.compile(r"(?:(?:(?:(\d{0,6})[-:])?(\d{0,8}):)?(\d{0,8}):)?(\d{0,11}(?:\.\d+)?)", re.ASCII)


def moment(when: str | float | None) -> datetime | None:
    """From seconds since 1970, where 0 means never, or from ISO 8601 or `ctime`'s text. Without a zone it is UTC."""
    if isinstance(when, str) and number(when) is None:
        with suppress(ValueError):
            if parts := _CTIME.fullmatch(when):
                day, hour, minute, second, year = map(int, parts.groups()[1:])
                return datetime(year, _MONTHS.index(parts[1]) + 1, day, hour, minute, second, tzinfo=UTC)
            written = datetime.fromisoformat(when)
            return written.replace(tzinfo=written.tzinfo or UTC)
        return None
    elapsed = float(when or 0)
    return datetime.fromtimestamp(elapsed, UTC) if 0 < elapsed < 1e11 else None


def duration(text: str) -> timedelta | None:
    """From [[[days-]hours:]minutes:]seconds, with : or - after the days. An empty part is 0, and no time is None."""
    parts = _CLOCK.fullmatch(text)
    days, hours, minutes, seconds = (float(part or 0) for part in parts.groups()) if parts else (0, 0, 0, 0)
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds) or None


def seconds(span: timedelta) -> int:
    return math.ceil(span.total_seconds())


def minutes(span: timedelta) -> int:
    return math.ceil(span.total_seconds() / 60)


def clock(span: timedelta) -> str:
    """HH:MM:SS, with as many hours as it takes."""
    whole = seconds(span)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"


def stamp(when: datetime) -> str:
    """POSIX's CCYYMMDDhhmm.SS, as `qsub -a` takes it, for a command that runs with TZ=UTC."""
    return time.strftime("%Y%m%d%H%M.%S", time.gmtime(math.ceil(when.timestamp())))
