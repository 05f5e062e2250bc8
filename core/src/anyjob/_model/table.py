"""An adaptor's states.toml: ordered rows from native states to ours. See spec/mapping-table.md."""

import importlib.util
import os
import tomllib
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, Self

from anyjob._model.errors import BadParameter, suggest
from anyjob._model.states import Cause, Phase, State
from anyjob._model.values import EMPTY


class Row(NamedTuple):
    native: tuple[str, ...]
    state: State
    source: str
    """Where the makers document these native states."""
    when: Mapping[str, tuple[str, ...]] = EMPTY
    after_cancel: bool = False
    phase: Phase | None = None
    cause: Cause | None = None
    held_by: str | None = None
    blocked: bool = False
    remove: bool = False
    note: str = ""


class StateTable:
    def __init__(self, model: str, rows: Iterable[Row]) -> None:
        self.model = model
        self.rows = tuple(rows)
        self._by_native: dict[str, list[Row]] = {}
        for row in self.rows:
            for native in row.native:
                self._by_native.setdefault(native, []).append(row)

    def match(self, native: str, fields: Mapping[str, str] = EMPTY, canceled: bool = False) -> Row | None:
        """The first row that fits. `canceled` says that we asked the back end to cancel the job."""
        for row in self._by_native.get(native, ()):
            if (canceled or not row.after_cancel) and all(
                name in fields and any(fnmatchcase(fields[name], pattern) for pattern in patterns)
                for name, patterns in row.when.items()
            ):
                return row
        return None

    @classmethod
    def of_package(cls, package: str) -> Self:
        """The states.toml that lies in this importable package."""
        spec = importlib.util.find_spec(package)
        if spec is None or spec.origin is None:
            raise BadParameter(f"There is no package {package!r} to take a states.toml from.")
        return cls.load(os.path.join(os.path.dirname(spec.origin), "states.toml"))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        where = os.fspath(path)
        try:
            with open(path, encoding="utf-8-sig") as file:
                document = tomllib.loads(file.read())
            _expect_keys(document, {"model": str, "extends": str, "sources": dict, "row": list})
            base = cls.of_package(document["extends"]) if "extends" in document else cls("", ())
            model = document.get("model", base.model)
            if not model.isalnum():
                raise BadParameter('it needs a model of letters and digits, such as model = "Acme".')
            rows = []
            for number, row in enumerate(document.get("row", ()), 1):
                where = f"{os.fspath(path)}, row {number}"
                rows.append(_row(row, document.get("sources", {})))
        except (OSError, ValueError, RecursionError) as error:
            raise BadParameter(f"{where}: {error}") from None
        return cls(model, (*rows, *base.rows))


_ROW_KEYS: dict[str, Any] = {
    **dict.fromkeys(["state", "source", "phase", "cause", "held_by", "note"], str),
    **dict.fromkeys(["after_cancel", "blocked", "remove"], bool),
    "native": str | list,
    "when": dict,
}


def _expect_keys(table: object, kinds: Mapping[str, Any]) -> None:
    if not isinstance(table, dict):
        raise BadParameter(f"expected a table, not {table!r}.")
    for key, value in table.items():
        if key not in kinds:
            raise BadParameter(f"there is no key {key!r}. {suggest(key, kinds)}")
        if not isinstance(value, kinds[key]):
            raise BadParameter(f"{key} cannot be {value!r}.")


def _texts(value: object) -> tuple[str, ...]:
    listed: list[Any] = value if isinstance(value, list) else [value]
    if not listed or not all(isinstance(item, str) for item in listed):
        raise BadParameter(f"expected text or a list of texts, not {value!r}.")
    return tuple(listed)


def _chosen(row: dict[str, Any], key: str, choices: Mapping[str, Any]) -> Any:
    if key not in row:
        return None
    lowered = {name.lower(): choice for name, choice in choices.items()}
    if row[key].lower() not in lowered:
        raise BadParameter(f"there is no {key} {row[key]!r}. {suggest(row[key], lowered)}")
    return lowered[row[key].lower()]


def _row(raw: dict[str, Any], sources: Mapping[str, str]) -> Row:
    _expect_keys(raw, _ROW_KEYS)
    if missing := [key for key in ("native", "state", "source") if key not in raw]:
        raise BadParameter(f"it lacks {' and '.join(missing)}.")
    row = Row(**raw)._replace(
        native=_texts(raw["native"]),
        when={name: _texts(patterns) for name, patterns in raw.get("when", {}).items()},
        state=_chosen(raw, "state", State.__members__),
        phase=_chosen(raw, "phase", Phase.__members__),
        cause=_chosen(raw, "cause", Cause.__members__),
        held_by=_chosen(raw, "held_by", {"user": "user", "system": "system"}),
        source=_chosen(raw, "source", sources),
    )
    ended_badly = row.state in (State.FAILED, State.CANCELED)
    paused = row.phase is Phase.HELD or row.state is State.SUSPENDED
    for holds, rule in [
        (row.state is not State.NEW, "a job that the back end knows is never NEW; a queued one is RUNNING."),
        (
            (row.phase is not None) == (row.state is State.RUNNING),
            "RUNNING rows, and no others, need a phase.",
        ),
        ((row.cause is not None) == ended_badly, "FAILED and CANCELED rows, and no others, need a cause."),
        (row.cause is None or row.cause.state is row.state, "this cause does not go with this state."),
        (row.held_by is None or paused, "held_by is for held and suspended jobs."),
        (not (row.blocked and row.state.final), "a job that has ended is not blocked."),
        (not row.remove or row.state is State.FAILED, "a job that is removed is FAILED."),
    ]:
        if not holds:
            raise BadParameter(rule)
    return row
