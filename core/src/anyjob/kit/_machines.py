"""Which of a site's machines a description allows."""

from collections.abc import Sequence

from anyjob._model.description import JobDescription
from anyjob._model.errors import BadParameter
from anyjob._model.site import Machine

_ALIASES = {"amd64": "x86_64", "x64": "x86_64", "arm64": "aarch64", "macos": "darwin"}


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
