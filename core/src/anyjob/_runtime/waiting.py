"""Lets callers sleep until something changes in any service."""

import math
import os
import threading
import time
from collections.abc import Callable

from anyjob._model.errors import BadParameter

_changed = threading.Condition()


def _renew() -> None:
    global _changed
    _changed = threading.Condition()


os.register_at_fork(after_in_child=_renew)


def notify() -> None:
    with _changed:
        _changed.notify_all()


def deadline_in(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if not isinstance(timeout, int | float) or not timeout >= 0:
        raise BadParameter(f"timeout: expected a number of seconds, or None to wait for ever, not {timeout!r}.")
    return time.monotonic() + timeout


def until(condition: Callable[[], object], deadline: float) -> bool:
    with _changed:
        while not condition():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            _changed.wait(min(left, 3600))
    return True
