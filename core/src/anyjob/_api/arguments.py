"""Checks the arguments that `Job` and `JobArray` controls share."""

import signal
from typing import Any

from anyjob._model.description import checked
from anyjob._model.errors import BadParameter, NotSupported
from anyjob._runtime.engine import Engine


def signal_name(given: int | str) -> str:
    try:
        found = (
            signal.Signals[f"SIG{given.upper().removeprefix('SIG')}"]
            if isinstance(given, str)
            else signal.Signals(given)
        )
    except (KeyError, ValueError):
        raise BadParameter(f'{given!r} is not a signal. Write signal.SIGUSR1 or "USR1".') from None
    if found in (signal.SIGSTOP, signal.SIGCONT):
        raise BadParameter(f"Use suspend and resume instead of {found.name}, so that the job's state stays true.")
    return found.name.removeprefix("SIG")


def alterations(engine: Engine, **given: object) -> dict[str, Any]:
    changes = {name: checked(name, value) for name, value in given.items() if value is not None}
    if not changes:
        raise BadParameter(f"Say what to alter: {', '.join(given)}.")
    if unsupported := changes.keys() - engine.backend.fields:
        raise NotSupported(f"{engine.url.scheme}:// does not support {', '.join(sorted(unsupported))}.")
    return changes
