"""The place where a back end's replies enter an adaptor, for recording them and for injecting faults."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest import mock

import pytest

from anyjob import TryLater
from anyjob.adaptor import Adaptor, JobRef, Result, Transport

Tap = Callable[[str, Callable[[], Any], tuple[Any, ...]], Any]
"""Gets a method's name, a function that really makes the call, and the call's arguments."""

_TRANSPORT_METHODS = ("run", "read", "names", "append", "remove", "make_directory")
_JUNK = "\0<html>502 Bad Gateway\n1 2|3"


class Wire:
    def __init__(self, adaptor: Adaptor, methods: tuple[str, ...], silence: type[Exception] = TimeoutError) -> None:
        transport = getattr(adaptor, "transport", adaptor.context.transport)
        if not methods and not isinstance(transport, Transport):
            pytest.skip("the adaptor has no transport, and Target.wire names none of its methods")
        self._holder = adaptor if methods else transport
        self._methods = methods or _TRANSPORT_METHODS
        self.transport: Transport | None = None if methods else transport
        self._silence = silence
        self._inside = False

    @contextmanager
    def tapped(self, tap: Tap) -> Iterator[None]:
        with ExitStack() as stack:
            for name in self._methods:
                through = partial(self._through, tap, name, getattr(self._holder, name))
                stack.enter_context(mock.patch.object(self._holder, name, through))
            yield

    def _through(self, tap: Tap, name: str, real: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        if self._inside:  # A transport's file methods are built on its `run`.
            return real(*arguments, **keywords)
        self._inside = True
        try:
            return tap(name, partial(real, *arguments, **keywords), arguments)
        finally:
            self._inside = False

    def silence(self, name: str, call: Callable[[], Any], arguments: tuple[Any, ...]) -> Any:
        """A `Tap` for an outage: the call is not made, and no answer comes."""
        if self.transport is None:
            raise self._silence("An injected timeout.")
        if name == "run":
            return [Result(None)] * len(arguments[0])
        raise TryLater("An injected outage.")

    def garbage(self, name: str, call: Callable[[], Any], arguments: tuple[Any, ...]) -> Any:
        """A `Tap` for a reply that means nothing."""
        if self.transport is None:
            return _JUNK
        return [Result(0, _JUNK.encode())] * len(arguments[0]) if name == "run" else call()


def never_submitted(job: JobRef, native_id: str) -> JobRef:
    """Like this job, and unknown to the back end."""
    assert job.request
    return job._replace(native_id=native_id, request=job.request._replace(token=f"{job.request.client}-999999"))
