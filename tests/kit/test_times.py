from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anyjob.kit import clock, decimal, duration, minutes, moment, number, seconds, stamp

NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "written",
    [1798891200, 1798891200.0, "1798891200", "Sat Jan  2 12:00:00 2027", "2027-01-02T12:00:00", "2027-01-02T13:00+01"],
)
def test_a_moment_is_read(written):
    assert moment(written) == NOON


@pytest.mark.parametrize("written", [None, 0, "0", "-1", "", "N/A", "-/-", 1e15, "Sat Feb 30 12:00:00 2027"])
def test_what_is_no_moment_is_none(written):
    assert moment(written) is None


@pytest.mark.parametrize(
    ("text", "total"),
    [("90", 90), ("0.25", 0.25), ("1:30", 90), ("100:00:01", 360001), ("1-02:00:00", 93600), ("1:02::", 93600)],
)
def test_a_duration_is_read(text, total):
    assert duration(text) == timedelta(seconds=total)


@pytest.mark.parametrize("text", ["", "00:00:00", "UNLIMITED", "-5", "1-2", "1:2:3:4:5", "9" * 12])
def test_what_is_no_duration_is_none(text):
    assert duration(text) is None


@given(st.text("0123456789:-.TZ Jan٣") | st.from_regex(r"[0-9]{0,6}-[0-9]{0,9}:[0-9]{0,9}:[0-9]{0,12}", fullmatch=True))
def test_no_text_makes_a_reader_raise(text):
    for read, kind in (moment, datetime), (duration, timedelta), (number, int), (decimal, float):
        assert isinstance(read(text), kind | None)


@given(st.timedeltas(timedelta(microseconds=1), timedelta(days=3650)))
def test_rounding_never_grants_less(span):
    assert duration(clock(span)) == timedelta(seconds=seconds(span))
    assert timedelta(0) <= timedelta(seconds=seconds(span)) - span < timedelta(seconds=1)
    assert timedelta(0) <= timedelta(minutes=minutes(span)) - span < timedelta(minutes=1)


def test_a_stamp_is_in_utc_and_never_early():
    assert stamp(NOON.astimezone(timezone(timedelta(hours=5)))) == "202701021200.00"
    assert stamp(NOON + timedelta(milliseconds=1)) == "202701021200.01"
    assert stamp(datetime.max.replace(tzinfo=UTC)) == "1000001010000.00"
