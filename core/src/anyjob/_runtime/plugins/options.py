"""The keywords of `Service`: the core's own, and checking them with the adaptor's and the transport's."""

from collections.abc import Mapping
from typing import Any

from anyjob._model.description import checked
from anyjob._model.errors import BadParameter, suggest
from anyjob._model.units import duration_text, parse_duration
from anyjob._runtime.plugins import presets
from anyjob.adaptor import Option

CORE = {
    "poll_interval": Option("Time between status calls while nothing happens.", duration_text),
    "absence_grace": Option("How long a job may be missing, with no result, before it has failed.", duration_text),
    "submit_timeout": Option("How long submitting keeps trying through an outage.", duration_text, "60s"),
    "defaults": Option("Fields for the descriptions that leave them open.", presets.defaults),
    "categories": Option("Further job categories.", presets.categories),
    "profile": Option("The profile that the other options come from."),
}


def settle(given: Mapping[str, Any], declared: Mapping[str, Option], where: object) -> dict[str, Any]:
    """Every declared option, with the user's value or its default."""
    settled = {name: option.default for name, option in declared.items()}
    for name, value in given.items():
        if name not in declared:
            raise BadParameter(f"{where} has no option {name!r}. {suggest(name, declared)}")
        try:
            if value is not None:
                settled[name] = checked(name, value, declared[name].convert)
        except BadParameter:
            raise
        except (TypeError, ValueError) as error:
            raise BadParameter(f"{name}: {'not valid' if declared[name].secret else error}") from None
    return settled


def seconds(options: Mapping[str, Any], name: str, default: float = 0) -> float:
    return parse_duration(options[name]).total_seconds() if options[name] else default
