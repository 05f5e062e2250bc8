"""Makes, opens and closes one service's adaptor, and shields the core from its mistakes."""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from anyjob._model.address import ServiceURL
from anyjob._model.capability import Capability
from anyjob._model.description import JobDescription
from anyjob._model.errors import AuthenticationFailed, Error, IncorrectURL, NoSuccess, NotSupported
from anyjob._runtime.plugins import discovery, options, presets, profiles
from anyjob._runtime.plugins.site import Site
from anyjob._runtime.store.keys import Key
from anyjob._runtime.store.layout import Store
from anyjob.adaptor import Adaptor, Context


class AdaptorFault(NoSuccess):
    """The adaptor broke the contract, so nothing is known of what the call did."""


def supported_fields(kind: type[Adaptor]) -> frozenset[str]:
    """The core turns a category into an ordinary command, unless the adaptor says that it knows better."""
    return kind.fields | {"executable"} | ({"category"} if "arguments" in kind.fields else set())


class Backend:
    def __init__(self, url: ServiceURL, given: Mapping[str, Any]) -> None:
        self.url = url
        self.kind = discovery.adaptor_class(url.scheme)
        if url.transport and not self.kind.takes_transport:
            raise IncorrectURL(f"{url.scheme}:// makes its own connections. Leave out +{url.transport}.")
        name = url.transport or self.kind.default_transport
        self.transport_kind = discovery.transport_class(name) if name else None
        declared = {
            **options.CORE,
            **(self.transport_kind.options if self.transport_kind else {}),
            **self.kind.options,
        }
        given = presets.overlaid(profiles.options_of(given.get("profile"), url, declared), given)
        self.options = options.settle(given, declared, url)
        self.storable_options = {name: self.options[name] for name in given if not declared[name].secret}
        self.pace = self.kind.pace._replace(
            idle=options.seconds(self.options, "poll_interval", self.kind.pace.idle),
            absence=options.seconds(self.options, "absence_grace", self.kind.pace.absence),
        )
        self.capabilities = self.kind.capabilities()
        self.fields = supported_fields(self.kind)
        self.site = Site(url, self.options["defaults"] or {}, self.options["categories"] or {})
        self.store = Store()
        self.rejection: AuthenticationFailed | None = None
        self.opened = False
        self._adaptor: Adaptor | None = None
        self._closer: Callable[[], object] = lambda: None

    @property
    def adaptor(self) -> Any:
        if self._adaptor is None:
            transport = self.transport_kind(self.url, self.options) if self.transport_kind else None
            directory = self.store.directory("adaptors", self.url.scheme)
            self._adaptor = self.kind(
                Context(self.url, self.options, directory, self.pace, transport, self.site.launched)
            )
        return self._adaptor

    def launched(self, description: JobDescription) -> JobDescription:
        return description if "category" in self.kind.fields else self.site.launched(description)

    def key(self, key: str) -> Key:
        return Key(self.store.keys(self.url), key)

    def require(self, capability: Capability, wish: str) -> None:
        if capability not in self.capabilities:
            raise NotSupported(f"{self.url.scheme}:// cannot {wish}.")

    def login(self) -> None:
        """Only for a user's own call: a rejected login is never tried again in the background."""
        if not self.opened or self.rejection:
            self.rejection = None
            if not getattr(self._closer, "alive", False):
                self._closer = closer = weakref.finalize(self, self.adaptor.close)
                closer.atexit = False  # The engine sees to that, once its tracking has stopped.
            self.call("open")
            self.opened = True

    def heed(self, error: Error) -> Error:
        """A rejected login counts whether the adaptor has raised it or given it as one job's answer."""
        if isinstance(error, AuthenticationFailed):
            self.rejection = error
        return error

    def close(self) -> None:
        self._closer()
        self.forget()

    def forget(self) -> None:
        """Drop the adaptor without closing it: in a forked child its connections are the parent's."""
        if isinstance(self._closer, weakref.finalize):
            self._closer.detach()
        self._adaptor, self.opened = None, False

    def call(self, method: str, *arguments: Any) -> Any:
        with self._shielded(method):
            return getattr(self.adaptor, method)(*arguments)

    def steps(self, method: str, *arguments: Any) -> Iterator[None]:
        """Like `call`, for a method that is a generator."""
        with self._shielded(method):
            yield from getattr(self.adaptor, method)(*arguments)

    @contextmanager
    def _shielded(self, method: str) -> Iterator[None]:
        try:
            yield
        except Error as error:
            self.heed(error)
            raise
        except Exception as error:
            raise self._fault(method, f"raised {type(error).__name__}: {error}") from error

    def call_each(self, method: str, jobs: Sequence[object], *arguments: Any) -> Sequence[Any]:
        """One answer for each job. An empty list is never passed on: some back ends read it as "all"."""
        answers = self.call(method, jobs, *arguments) if jobs else ()
        if not isinstance(answers, Sequence) or len(answers) != len(jobs):
            raise self._fault(method, f"did not give one answer for each of {len(jobs)} jobs")
        return answers

    def _fault(self, method: str, what: str) -> AdaptorFault:
        return AdaptorFault(f"{self.kind.__name__}.{method} {what}. This is a fault in the adaptor for {self.url}.")
