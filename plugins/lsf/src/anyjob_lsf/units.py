"""Times and sizes as LSF prints them. Our commands run with TZ=UTC0."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_STAMP = re.compile(rf"({'|'.join(_MONTHS)}) +(\d\d?) (\d\d):(\d\d)(?::(\d\d))?(?: (\d{{4}}))?", re.ASCII)


def whole_minute(when: datetime) -> datetime:
    """LSF has no seconds, and takes a time that has just passed for next year's. So it must not be too close."""
    soonest = max(when, datetime.now(UTC) + timedelta(seconds=15))
    return datetime.fromtimestamp(math.ceil(soonest.timestamp() / 60) * 60, UTC)


def moment(text: str, now: datetime) -> datetime | None:
    """From "Jan  2 09:49:21", which seldom has a year."""
    if stamp := _STAMP.search(text):
        for year in [int(stamp[6])] if stamp[6] else [now.year + 1, now.year, now.year - 1]:
            with suppress(ValueError):
                day, hour, minute, second = (int(part or 0) for part in stamp.groups()[1:5])
                when = datetime(year, _MONTHS.index(stamp[1]) + 1, day, hour, minute, second, tzinfo=UTC)
                if when < now + timedelta(days=1):
                    return when
    return None


def size(text: str) -> int | None:
    """Bytes, from "5.2 Gbytes" or "23G"."""
    parts = re.match(rf"({NUMBER}) ?([KMGTP])", text)
    return parts and int(float(parts[1]) * 1024 ** ("KMGTP".index(parts[2]) + 1))


def limits(text: str) -> tuple[timedelta | None, int | None]:
    """The most run time and tasks, from lines of names with their values below. Defaults come before maxima."""
    run, tasks = None, None
    for heading, values in re.findall(r"^ ?([A-Z]+LIMIT\b.*)\n(.*)", text, re.MULTILINE):
        # The limits in minutes come first. One on tasks may be "minimum default maximum".
        names = heading.split()
        in_minutes = dict(zip(names, re.findall(rf"({NUMBER}) min", values), strict=False))
        if "RUNLIMIT" in in_minutes:
            run = timedelta(minutes=float(in_minutes["RUNLIMIT"]))
        if names[-1] in ("PROCLIMIT", "TASKLIMIT") and (most := re.search(r" ([0-9]{1,9}) *$", values)):
            tasks = int(most[1])
    return run, tasks
