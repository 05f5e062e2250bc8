from hypothesis import given
from hypothesis import strategies as st

from anyjob._runtime.tracking.schedule import Schedule
from anyjob.adaptor import Pace


def calls(events, until):
    """The times of the status calls, given (time, "expect" or "wonder") events."""
    schedule, made, now = Schedule(Pace(), 0), [], 0
    for when, event in [*sorted(events), (until, "quiet_for")]:
        while (due := max(schedule.next_call(), now)) <= when:
            made.append(now := due)
            schedule.called(now, swept=schedule.sweep_due(now), still_expecting=False)
        getattr(schedule, event)(now := when)
    return made


def test_one_call_in_30_seconds_while_nothing_happens():
    assert calls([], 100) == [30, 60, 90]


@given(st.lists(st.tuples(st.floats(0, 15), st.sampled_from(["expect", "wonder"])), min_size=30, max_size=200))
def test_no_storm_of_events_gets_more_than_a_call_a_second(events):
    assert len(calls(events, 15)) <= 15


def test_other_news_does_not_delay_an_end():
    chatter = [(tenth / 10, "wonder") for tenth in range(100)]
    assert any(7.03 < when < 7.1 for when in calls([*chatter, (7.03, "expect")], 10))


def test_an_early_hint_costs_no_call_and_hastens_the_next():
    schedule = Schedule(Pace(), 0)
    relaxed, due = schedule.look_interval(10), schedule.next_call()
    schedule.alert(10)
    assert schedule.next_call() == due
    assert schedule.look_interval(10.5) < relaxed == schedule.look_interval(12)
    schedule.expect(10.5)
    assert schedule.next_call() == 10.5
