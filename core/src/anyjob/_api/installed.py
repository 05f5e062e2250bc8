"""What is installed."""

from collections.abc import Mapping
from typing import NamedTuple

from anyjob._model.capability import Capability
from anyjob._model.errors import DoesNotExist, Error, suggest
from anyjob._model.table import StateTable
from anyjob._model.values import EMPTY
from anyjob._runtime.plugins import discovery
from anyjob._runtime.plugins.backend import supported_fields


class AdaptorInfo(NamedTuple):
    scheme: str
    package: str
    error: str | None = None
    """Why the adaptor cannot be loaded; all that follows is then empty."""
    summary: str = ""
    tested_against: str = ""
    states: StateTable | None = None
    transports: tuple[str, ...] = ()
    capabilities: frozenset[Capability] = frozenset()
    fields: frozenset[str] = frozenset()
    options: Mapping[str, str] = EMPTY
    """What each of its own options is for."""


def adaptors() -> list[AdaptorInfo]:
    """Every installed adaptor, the broken ones too. This imports them all."""
    return [_describe(scheme) for scheme in sorted(discovery.installed(discovery.ADAPTORS))]


def state_table(model: str) -> StateTable:
    """The rows that map a model's states to ours. A URL scheme names its adaptor's model too."""
    tables = {name.lower(): one.states for one in adaptors() if one.states for name in (one.states.model, one.scheme)}
    if model.lower() not in tables:
        if model.lower() in discovery.installed(discovery.ADAPTORS):
            discovery.adaptor_class(model.lower())  # Raises why it cannot be used.
        raise DoesNotExist(f"No usable adaptor has the model {model!r}. {suggest(model, tables)}")
    return tables[model.lower()]


def _describe(scheme: str) -> AdaptorInfo:
    package = ", ".join(claim.package for claim in discovery.installed(discovery.ADAPTORS)[scheme])
    try:
        kind = discovery.adaptor_class(scheme)
    except Error as error:
        return AdaptorInfo(scheme, package, str(error))
    return AdaptorInfo(
        scheme,
        package,
        summary=(kind.__doc__ or "").strip().partition("\n")[0],
        tested_against=kind.tested_against,
        states=kind.states(),
        transports=tuple(sorted(discovery.installed(discovery.TRANSPORTS))) if kind.takes_transport else (),
        capabilities=kind.capabilities(),
        fields=supported_fields(kind),
        options={name: option.help for name, option in kind.options.items()},
    )
