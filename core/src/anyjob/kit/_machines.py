"""Which of a site's machines a description allows, and how much of them it needs."""

import time
from collections.abc import Callable, Iterable, Sequence

from anyjob._model.description import JobDescription
from anyjob._model.errors import BadParameter
from anyjob._model.site import Machine

_ALIASES = {"amd64": "x86_64", "x64": "x86_64", "arm64": "aarch64", "macos": "darwin"}
_GOOD_FOR = 60


def _canonical(name: str | None) -> str:
    return _ALIASES.get(lowered := (name or "").lower(), lowered)


def eligible(machines: Sequence[Machine], description: JobDescription) -> list[Machine]:
    """Those that fit `candidate_machines`, `os` and `arch`. Raises if they are too few for the job."""
    wishes = {
        "candidate_machines": ("name", description.candidate_machines),
        "os": ("os", [description.os] if description.os else []),
        "arch": ("arch", [description.arch] if description.arch else []),
    }
    left = list(machines)
    for field, (fact, wanted) in wishes.items():
        if names := set(map(_canonical, wanted)):
            offered = sorted({getattr(machine, fact) or "unknown" for machine in left})
            left = [machine for machine in left if _canonical(getattr(machine, fact)) in names]
            if len(left) < (description.nodes or 1):
                choices = ", ".join(offered[:8]) + ", ..." * (len(offered) > 8)
                raise BadParameter(f"{field}: too few machines fit {', '.join(wanted[:8])}. There are: {choices}.")
    return left


class Inventory:
    """A site's machines as lately seen: one look serves a whole submission, and a change is soon noticed."""

    def __init__(self, look: Callable[[], Iterable[Machine]]) -> None:
        self._look = look
        self._machines: list[Machine] = []
        self._expiry = 0.0

    def machines(self) -> list[Machine]:
        if time.monotonic() >= self._expiry:
            self._machines, self._expiry = list(self._look()), time.monotonic() + _GOOD_FOR
        return self._machines

    def chosen(self, description: JobDescription) -> list[Machine]:
        """Those that are `eligible`. If the description makes no choice this is empty, and the site is not asked."""
        chooses = description.candidate_machines or description.os or description.arch
        return eligible(self.machines(), description) if chooses else []


def fewest_processes(description: JobDescription) -> int | None:
    """For a back end that takes no range of processes."""
    return description.processes[0] if isinstance(description.processes, tuple) else description.processes
