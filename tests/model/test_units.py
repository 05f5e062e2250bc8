from datetime import timedelta
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anyjob import BadParameter
from anyjob.adaptor import parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("2h", 7200),
        (" 1H 30M ", 5400),
        ("1.5 hours", 5400),
        ("24:00:00", 86400),
        ("30:00:00", 108000),
        ("2-01:00:01", 176401),
        ("0.001s", 1),
        (timedelta(microseconds=1), 1),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    "text", [90, 1.5, "90", "1:30", "", "2x", "-1h", "0s", "1h30", "00:61:00", "9" * 17 + "d", True]
)
def test_unclear_durations_are_refused(text):
    with pytest.raises(BadParameter):
        parse_duration(text)


@pytest.mark.parametrize(("text", "size"), [("8GiB", 8 << 30), ("8 gb", 8 * 10**9), ("1.5KiB", 1536), ("0.1B", 1)])
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", [8, "8", "8G", "8Gi", "0MB", "1,5GB", "1e3MB"])
def test_unclear_sizes_are_refused(text):
    with pytest.raises(BadParameter):
        parse_size(text)


@given(st.decimals(min_value="0.001", max_value=9999, places=3))
def test_rounding_grants_the_least_that_is_enough(amount):
    granted = parse_size(f"{amount}GB").rounded_up("MiB") << 20
    assert 0 <= granted - Fraction(amount) * 10**9 < 1 << 20


@given(st.text("0123456789.:- hmsdGiB", max_size=12))
def test_any_text_gives_a_value_or_a_clear_error(text):
    for parse in parse_duration, parse_size:
        try:
            message = repr(text) if parse(text) else ""
        except BadParameter as error:
            message = str(error)
        assert repr(text) in message
