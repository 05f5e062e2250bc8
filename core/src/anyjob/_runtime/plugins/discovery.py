"""Finds plugins by their entry points, and loads each alone, when it is first asked for."""

import inspect
import re
from functools import cache
from typing import Any, NamedTuple, TypeVar

import importlib_metadata
import pluggy

from anyjob._model.description import CHECKS
from anyjob._model.errors import IncorrectURL, NoSuccess, suggest
from anyjob._runtime.log import log
from anyjob.adaptor import CONTRACT, Adaptor, Format, Holds, Transport
from anyjob.adaptor._hooks import AdaptorHooks, FormatHooks, SiteHooks, TransportHooks

ADAPTORS = "anyjob.adaptors"
TRANSPORTS = "anyjob.transports"
FORMATS = "anyjob.formats"
HOOKS = "anyjob.hooks"
Kind = TypeVar("Kind", Adaptor, Transport, Format)


class Plugin(NamedTuple):
    point: importlib_metadata.EntryPoint
    distribution: Any

    @property
    def package(self) -> str:
        return f"{self.distribution.name} {self.distribution.version}"


@cache
def _installed() -> dict[str, dict[str, list[Plugin]]]:
    groups: dict[str, dict[str, list[Plugin]]] = {}
    for distribution in importlib_metadata.distributions():
        # One package's malformed metadata must not hide the others.
        try:
            if "[anyjob." not in (distribution.read_text("entry_points.txt") or ""):
                continue
            for point in distribution.entry_points:
                claims = groups.setdefault(point.group, {}).setdefault(point.name.lower(), [])
                # The same code can be seen twice, through two entries of sys.path.
                if all(claim.point.value != point.value for claim in claims):
                    claims.append(Plugin(point, distribution))
        except Exception as error:
            log().warning("Skipped a package in %s with bad metadata: %r", distribution.locate_file(""), error)
    return groups


def installed(group: str) -> dict[str, list[Plugin]]:
    """Who claims each name in a group. Imports nothing."""
    return _installed().get(group, {})


def _register(plugin: Plugin, hooks: type) -> pluggy.PluginManager:
    """Import a plugin into a manager of its own, where its mistakes reach no other."""
    manager = pluggy.PluginManager("anyjob")
    manager.add_hookspecs(hooks)
    manager.register(plugin.point.load(), plugin.point.name)
    manager.check_pending()
    return manager


def site_hooks(plugin: Plugin) -> Any:
    try:
        return _register(plugin, SiteHooks).hook
    except (Exception, SystemExit) as error:
        raise _broken("site hook", plugin, error) from error


def _broken(kind: str, plugin: Plugin, error: BaseException) -> NoSuccess:
    return NoSuccess(
        f"The {kind} {plugin.point.name!r} from {plugin.package} is broken ({type(error).__name__}: {error}). "
        "Upgrade that package, or tell its authors."
    )


@cache
def adaptor_class(scheme: str) -> type[Adaptor]:
    return _load(ADAPTORS, scheme, AdaptorHooks, Adaptor)  # type: ignore[type-abstract]


@cache
def transport_class(name: str) -> type[Transport]:
    return _load(TRANSPORTS, name, TransportHooks, Transport)  # type: ignore[type-abstract]


@cache
def format_class(name: str) -> type[Format]:
    return _load(FORMATS, name, FormatHooks, Format)  # type: ignore[type-abstract]


def _load(group: str, name: str, hooks: type, base: type[Kind]) -> type[Kind]:
    kind = base.__name__.lower()
    claims = installed(group).get(name)
    if not claims:
        raise IncorrectURL(f"No {kind} is installed for {name!r}. {suggest(name, installed(group))}")
    if len(claims) > 1:
        packages = " and ".join(sorted(claim.package for claim in claims))
        raise IncorrectURL(f"The {kind} {name!r} is claimed by both {packages}. Uninstall one of them.")
    try:
        found: type[Kind] = getattr(_register(claims[0], hooks).hook, f"anyjob_{kind}")(scheme=name)
        _verify(found, base)
    except ModuleNotFoundError as error:
        raise IncorrectURL(
            f"The {kind} {name!r} from {claims[0].package} needs the module {error.name!r}. "
            f"Install it with: pip install '{_requirement(claims[0])}'"
        ) from error
    except (Exception, SystemExit) as error:
        raise IncorrectURL(*_broken(kind, claims[0], error).args) from error
    return found


def awaits_extra(scheme: str) -> bool:
    """The adaptor lacks only what the user has chosen not to install: its package's extra of the same name."""
    try:
        adaptor_class(scheme)
    except IncorrectURL as error:
        extras = installed(ADAPTORS)[scheme][0].distribution.metadata.get_all("Provides-Extra") or []
        return isinstance(error.__cause__, ModuleNotFoundError) and scheme in extras
    return False


def _requirement(plugin: Plugin) -> str:
    extras = plugin.distribution.metadata.get_all("Provides-Extra") or []
    fitting = [extra for extra in extras if extra in re.split(r"[._:]", plugin.point.value)] or {"all"} & {*extras}
    return str(plugin.distribution.name) + "".join(f"[{extra}]" for extra in list(fitting)[-1:])


def _verify(found: Any, base: type) -> None:
    if not (isinstance(found, type) and issubclass(found, base)):
        raise NoSuccess(f"its hook anyjob_{base.__name__.lower()} gave {found!r}, no subclass of {base.__name__}")
    if (version := getattr(found, "contract", None)) != CONTRACT:
        raise NoSuccess(f"it declares contract = {version}, and this anyjob speaks contract {CONTRACT}")
    if inspect.isabstract(found):
        raise NoSuccess(f"it lacks the methods {', '.join(sorted(vars(found)['__abstractmethods__']))}")
    if issubclass(found, Adaptor):
        found.states()
        if "hold" in found.fields and not issubclass(found, Holds):
            raise NoSuccess("it declares the field 'hold' but does not inherit Holds, so no job could be released")
        for field in found.fields - CHECKS.keys():
            raise NoSuccess(f"it declares the field {field!r}. {suggest(field, CHECKS)}")
