"""What an adaptor's test file says about its back end."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pytest

from anyjob import Capability
from anyjob._runtime.plugins import discovery
from anyjob.adaptor import Adaptor, ServiceURL


@dataclass(frozen=True)
class Target:
    """What the fixture `target` returns: the service to test."""

    url: str
    options: Mapping[str, Any] = field(default_factory=dict)
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Description fields that every job needs there, such as a queue."""
    patience: float = 90
    """Seconds within which a short job starts and ends."""
    shortest_limit: str = "1m"
    """The shortest `wall_time` that the back end enforces."""
    variable: str | None = None
    """The live tier runs only if this environment variable is set. See `setting`."""
    wire: tuple[str, ...] = ()
    """For an adaptor without a transport: its methods that return the back end's replies, as JSON values."""
    recording: str | None = None
    """The file of recorded replies, relative to the test file."""
    may_reserve: bool = False
    """The tests may reserve a core for a moment, a month from now."""
    scratch: str = ""
    """A directory on the target that all jobs see and that outlasts them, if their working directory is not one."""
    live_output: bool = True
    """A job's output can be read while it runs."""
    forgets: bool = False
    """The back end forgets a job as it ends."""
    forbidden: tuple[Capability, ...] = ()
    """Declared, but the site allows them only to its operators."""
    lacks: frozenset[Literal["causes", "proof of absence", "machines"]] = frozenset()
    """What the protocol cannot tell: why a job failed, that a lost submit never arrived, or which machines exist."""
    runs_programs: bool = True
    """False for a mock that calls each job done without running it."""
    silence: type[Exception] = TimeoutError
    """What the `wire` methods raise when no answer comes."""

    @property
    def adaptor(self) -> type[Adaptor]:
        return discovery.adaptor_class(ServiceURL.parse(self.url).scheme)


def setting(name: str) -> str:
    """A variable that points at a live service. Without it the test skips, or fails if ANYJOB_REQUIRE_LIVE is set."""
    if not os.environ.get(name):
        (pytest.fail if os.environ.get("ANYJOB_REQUIRE_LIVE") else pytest.skip)(f"{name} is not set")
    return os.environ[name]
