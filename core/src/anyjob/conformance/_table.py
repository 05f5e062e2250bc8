"""The table tier, which needs no back end."""

from fnmatch import fnmatchcase

import pytest

from anyjob import Capability, Phase, State
from anyjob.adaptor import CONTRACT, Row
from anyjob.conformance._marks import clause
from anyjob.conformance._target import Target


def _covers(earlier: Row, later: Row) -> bool:
    """Whatever fits `later` fits `earlier` too."""
    return (later.after_cancel or not earlier.after_cancel) and all(
        name in later.when and all(any(fnmatchcase(value, p) for p in patterns) for value in later.when[name])
        for name, patterns in earlier.when.items()
    )


class TestTable:
    @clause("A1", "A2", "T1", "T4", "T6")
    def test_the_adaptor_and_its_table_load(self, target: Target) -> None:
        assert target.adaptor.contract == CONTRACT
        assert target.adaptor.states().rows

    @clause("T3")
    def test_no_row_is_unreachable(self, target: Target) -> None:
        rows = target.adaptor.states().rows
        for number, row in enumerate(rows):
            hidden = all(
                any(name in other.native and _covers(other, row) for other in rows[:number]) for name in row.native
            )
            assert not hidden, (
                f"row {number + 1} for {', '.join(row.native)} can never match: earlier rows take all its cases"
            )

    @clause("T4")
    def test_every_row_cites_a_source(self, target: Target) -> None:
        assert [row.native for row in target.adaptor.states().rows if not row.source.strip()] == []

    @clause("S2", "A3")
    def test_the_table_can_show_what_the_adaptor_declares(self, target: Target) -> None:
        rows = target.adaptor.states().rows
        shown = {row.state for row in rows} | {row.phase for row in rows}
        needed: set[object] = {State.RUNNING, State.DONE}
        for capability, status in (Capability.SUSPEND, State.SUSPENDED), (Capability.HOLD, Phase.HELD):
            if capability in target.adaptor.capabilities():
                needed.add(status)
        if missing := needed - shown:
            pytest.fail(f"no row gives {', '.join(sorted(map(str, missing)))}")
