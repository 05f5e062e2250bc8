"""Our states in the words of other standards, from standards.toml."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any

from anyjob._model.errors import BadParameter, suggest
from anyjob._model.states import StateDetail


@cache
def _tables() -> dict[str, list[dict[str, Any]]]:
    import tomllib

    with open(os.path.join(os.path.dirname(__file__), "standards.toml"), "rb") as file:
        return tomllib.load(file)


def translate(model: str, facts: Mapping[str, object]) -> StateDetail:
    rows = _tables().get(name := model.upper())
    if rows is None:
        raise BadParameter(f"There is no table for the model {model!r}. {suggest(model, _tables())}")
    for row in rows:
        if all(facts[fact] == wanted for fact, wanted in row.items() if fact != "is"):
            return StateDetail(f"{name}:{row['is']}")
    return StateDetail()
