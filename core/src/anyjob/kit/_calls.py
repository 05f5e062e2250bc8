"""For back ends that take one call for each job."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from anyjob._model.errors import AuthenticationFailed, Error, IncorrectURL, SubmissionInDoubt, TryLater
from anyjob.adaptor import Answer, InDoubt, Rejected, Request

Item = TypeVar("Item")
Reply = TypeVar("Reply")


def is_outage(error: Error) -> bool:
    """The next call would meet this error too, and perhaps wait as long for it."""
    return isinstance(error, TryLater | AuthenticationFailed | IncorrectURL | SubmissionInDoubt)


def in_turn(
    items: Sequence[Item], call: Callable[[Item], Reply], halts: Callable[[Error], bool] = is_outage
) -> list[Reply | Error]:
    """What each call returns or raises. After an error that `halts`, the rest are not tried and get that error too."""
    replies: list[Reply | Error] = []
    for item in items:
        try:
            replies.append(call(item))
        except Error as error:
            replies.append(error)
            if halts(error):
                untried = TryLater(str(error)) if isinstance(error, SubmissionInDoubt) else error
                return replies + [untried] * (len(items) - len(replies))
    return replies


def unaccepted(error: Error) -> InDoubt | Rejected:
    """The answer for a job whose submit has raised this."""
    return InDoubt(str(error)) if isinstance(error, SubmissionInDoubt) else Rejected(error)


def submit_each(
    requests: Sequence[Request], send: Callable[[Request], Answer], halts: Callable[[Error], bool] = is_outage
) -> list[Answer]:
    """All of `Adaptor.submit`. `send` raises `SubmissionInDoubt` if the job may exist, and any other error if not."""
    return [unaccepted(reply) if isinstance(reply, Error) else reply for reply in in_turn(requests, send, halts)]


def polls(seconds: float) -> Iterator[None]:
    """Yields at once and then after ever longer pauses, the last time when this many seconds have passed."""
    deadline, pause = time.monotonic() + seconds, 0.05
    yield
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause := min(2 * pause, 2), left))
        yield
