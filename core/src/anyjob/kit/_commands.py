"""The base for adaptors that drive their back end by its commands."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from anyjob._model.errors import Error
from anyjob._model.values import EMPTY
from anyjob.adaptor import Command, Option, Result, duration_text, parse_duration
from anyjob.kit._complaints import Complaints
from anyjob.kit._packs import SCRIPT_FIELDS, STAGING_FIELDS
from anyjob.kit._spool import SpoolAdaptor


class CommandAdaptor(SpoolAdaptor):
    fields: ClassVar[frozenset[str]] = SCRIPT_FIELDS | STAGING_FIELDS
    options: ClassVar[Mapping[str, Option]] = {
        **SpoolAdaptor.options,
        "command_timeout": Option("How long one of the scheduler's commands may take.", duration_text, "60s"),
    }
    command_environment: ClassVar[Mapping[str, str]] = EMPTY
    """Variables such as TZ, for `run` and `output`. A submit command does not get them, as the job might."""

    def refusal(self, result: Result) -> Error:
        """What a command's failure means. `Complaints` makes this from a table."""
        return Complaints("The scheduler", ()).error(result)

    @cached_property
    def command_timeout(self) -> float:
        return parse_duration(self.context.options["command_timeout"]).total_seconds()

    def command(self, argv: Sequence[str], stdin: bytes = b"", environment: Mapping[str, str] | None = None) -> Command:
        return Command(argv, stdin, {**self.not_inherited(), **(environment or {})}, self.command_timeout)

    def run(self, *commands: Sequence[str], environment: Mapping[str, str] | None = None) -> list[Result]:
        """Runs these on the target, in order. Raises if one does not exist."""
        given = {**self.command_environment, **(environment or {})}
        results = self.transport.run([self.command(argv, environment=given) for argv in commands]) if commands else []
        return [self.found(result) for result in results]

    def output(self, *command: str, empty_if: str | None = None) -> str:
        """What one command prints. If it fails this raises its `refusal`, unless its complaint has these words."""
        (result,) = self.run(command)
        if result.status != 0 and not (empty_if and empty_if in result.complaint):
            raise self.refusal(result)
        return result.text
