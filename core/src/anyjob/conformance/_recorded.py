"""The recorded tier: a back end's real replies, replayed through the adaptor's parsing and mapping.

Run the suite once with ANYJOB_RECORD=1 against the back end, read the file that this writes, and commit it.
"""

import os
from pathlib import Path

import pytest

from anyjob import Cause, Phase, State
from anyjob.conformance._marks import clause
from anyjob.conformance._recording import record, replay
from anyjob.conformance._target import Target

_TRUTH: dict[str, dict[str, object]] = {
    "done": {"state": State.DONE},
    "exit 3": {"state": State.FAILED, "cause": Cause.EXIT_CODE, "exit_code": 3},
    "canceled": {"state": State.CANCELED},
    "executing": {"state": State.RUNNING, "phase": Phase.EXECUTING},
    "held": {"state": State.RUNNING, "phase": Phase.HELD},
    "unknown": {"state": State.FAILED, "cause": Cause.UNDETERMINED},
}


class TestRecorded:
    @clause("S4", "S5", "S6", "A8")
    def test_recorded_replies_give_the_right_status(
        self, request: pytest.FixtureRequest, target: Target, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        if target.recording is None:
            pytest.skip("the target has no recording")
        path = request.path.parent / target.recording
        if os.environ.get("ANYJOB_RECORD"):
            record(request.getfixturevalue("site"), path)
        if not path.exists():
            pytest.skip(f"there is no {path.name} yet: run this with ANYJOB_RECORD=1 against the back end")
        monkeypatch.setenv("ANYJOB_HOME", str(tmp_path / "replay"))
        statuses = replay(target, path)
        assert statuses.keys() >= _TRUTH.keys() - {"held"}
        for situation, info in statuses.items():
            truth = _TRUTH[situation]
            assert {name: getattr(info, name) for name in truth} == truth, f"for a job: {situation}"
