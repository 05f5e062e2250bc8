"""What each test says about itself."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import pytest

F = TypeVar("F", bound=Callable[..., Any])
_TEXTS = {"S": "state-model", "D": "job-description", "G": "guarantees", "T": "mapping-table", "A": "adaptor-contract"}


def clause(*names: str) -> Callable[[F], F]:
    """Names the clauses of spec/ that a test checks."""

    def mark(test: F) -> F:
        @wraps(test)
        def citing(*arguments: Any, **fixtures: Any) -> None:
            __tracebackhide__ = True
            try:
                test(*arguments, **fixtures)
            except (Exception, pytest.fail.Exception) as error:
                error.add_note(f"Required by {', '.join(f'{name} of spec/{_TEXTS[name[0]]}.md' for name in names)}.")
                raise

        vars(citing)["clauses"] = names
        return cast(F, citing)

    return mark


def needs_no_program(test: F) -> F:
    """Marks a test that holds even where jobs are only accepted. See `Target.runs_programs`."""
    vars(test)["needs_no_program"] = True
    return test
