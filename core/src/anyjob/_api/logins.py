"""Logging in once, for later processes too."""

from datetime import timedelta
from typing import Any

from anyjob._model.description import checked
from anyjob._model.errors import NotSupported
from anyjob._model.units import parse_duration
from anyjob._runtime.plugins import profiles
from anyjob._runtime.plugins.backend import Backend
from anyjob.adaptor import Transport


def login(on: str, /, idle: timedelta | str = "8h", **options: Any) -> None:
    """Open a connection that every later `Service` for this host uses, until it has been `idle` for so long."""
    _transport(on, options).log_in(checked("idle", idle, parse_duration).total_seconds())


def logout(on: str, /, **options: Any) -> None:
    """Close the connection that `login` left. Jobs are not affected."""
    _transport(on, options).log_out()


def _transport(on: str, options: dict[str, Any]) -> Transport:
    backend = Backend(*profiles.resolve(on, options))
    if backend.transport_kind is None:
        raise NotSupported(f"{backend.url} has no login to keep.")
    return backend.transport_kind(backend.url, backend.options)
