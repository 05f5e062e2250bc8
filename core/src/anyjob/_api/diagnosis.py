"""What `anyjob doctor` checks."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from anyjob._model.errors import Error, TryLater
from anyjob._runtime.plugins import discovery, profiles
from anyjob._runtime.plugins.backend import Backend
from anyjob._runtime.store.layout import Store
from anyjob.adaptor import JobRef, Unreachable


class Finding(NamedTuple):
    subject: str
    problem: str | None
    """What is wrong, and what to do about it."""


def diagnose(url: str | None = None, /, **options: Any) -> Iterator[Finding]:
    """Check the plugins and the store and, given a URL, all that a job there would need. Submits nothing."""
    for name in sorted(discovery.installed(discovery.ADAPTORS)):
        if not discovery.awaits_extra(name):
            yield _finding(f"adaptor {name}", partial(discovery.adaptor_class, name))
    for name in sorted(discovery.installed(discovery.TRANSPORTS)):
        yield _finding(f"transport {name}", partial(discovery.transport_class, name))
    for name, claims in sorted(discovery.installed(discovery.HOOKS).items()):
        yield from (_finding(f"site hook {name}", partial(discovery.site_hooks, plugin)) for plugin in claims)
    yield _finding("profiles", lambda: list(map(profiles.find, profiles.tables())))
    yield _finding("store", lambda: Store().directory("journal"))
    if url is not None:
        yield from _diagnose_service(url, options)


def _diagnose_service(url: str, options: dict[str, Any]) -> Iterator[Finding]:
    try:
        backend = Backend(*profiles.resolve(url, options))
    except Error as error:
        yield Finding("URL and options", str(error))
        return
    try:
        yield (login := _finding(f"login to {backend.url}", backend.login))
        if not login.problem:
            findings = [_finding(subject, check) for subject, check in backend.call("checks").items()]
            yield from findings
            if not any(finding.problem for finding in findings):
                yield _finding("back end answers", partial(_ask, backend))
    finally:
        backend.close()


def _ask(backend: Backend) -> None:
    (report,) = backend.call_each("status", [JobRef(backend.kind.unused_id)])
    if isinstance(report, Unreachable):
        raise TryLater(report.reason)


def _finding(subject: str, check: Callable[[], object]) -> Finding:
    try:
        check()
    except TryLater as error:
        return Finding(subject, f"{error} If this lasts, tell the site.")
    except Error as error:
        return Finding(subject, str(error))
    return Finding(subject, None)
