"""What a profile adds to descriptions: defaults and categories. Both are options, and so stored with the jobs."""

from collections.abc import Mapping
from typing import Any

from anyjob._model import values
from anyjob._model.description import JobDescription, checked
from anyjob._model.documents import known_keys
from anyjob._model.errors import BadParameter
from anyjob._model.units import duration_text

DEFAULTABLE = frozenset(
    {"queue", "project", "reservation", "wall_time", "memory_per_node", "working_directory", "setup"}
    | {"environment", "resources", "native"}
)


def defaults(given: object) -> dict[str, Any]:
    fields = {name: checked(name, value) for name, value in known_keys(values.mapping(given), DEFAULTABLE).items()}
    as_text = {"wall_time": duration_text, "memory_per_node": "{}B".format}
    return {name: as_text[name](value) if name in as_text else value for name, value in fields.items()}


def categories(given: object) -> dict[str, dict[str, Any]]:
    checks = {"launcher": values.arguments, "setup": values.words, "environment": values.environment}

    def category(table: object) -> dict[str, Any]:
        keys = known_keys(values.mapping(table), checks)
        return {name: checked(name, value, checks[name]) for name, value in keys.items()}

    try:
        return {values.word(name): checked(name, table, category) for name, table in values.mapping(given).items()}
    except BadParameter as error:
        raise BadParameter(f"category {error}") from None


def with_defaults(job: JobDescription, fields: Mapping[str, Any]) -> JobDescription:
    """Doing this again changes nothing, so a rerun gets the setup lines once."""
    lines = tuple(fields.get("setup", ()))
    setup = job.setup if job.setup[: len(lines)] == lines else lines + job.setup
    return JobDescription(**overlaid(fields, {**job.given, "setup": setup}))


def overlaid(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Dictionaries are merged key by key. Any other value replaces the one below."""
    both = [name for name in above if isinstance(above[name], Mapping) and isinstance(below.get(name), Mapping)]
    return {**below, **above, **{name: overlaid(below[name], above[name]) for name in both}}
