"""The contract between anyjob and its plugins. See spec/adaptor-contract.md."""

from anyjob._model.address import ServiceURL
from anyjob._model.errors import suggest
from anyjob._model.table import Row, StateTable
from anyjob._model.units import Size, parse_duration, parse_size
from anyjob.adaptor._base import CONTRACT, Adaptor, Context, Option, Pace
from anyjob.adaptor._hooks import hookimpl
from anyjob.adaptor._messages import (
    Absent,
    Accepted,
    Answer,
    Hint,
    InDoubt,
    JobRef,
    Observed,
    Outcome,
    Refusals,
    Rejected,
    Report,
    Request,
    Stream,
    Submission,
    Unreachable,
)
from anyjob.adaptor._protocols import (
    Disposes,
    Finds,
    LimitsSlots,
    ReadsOutput,
    Starts,
    Suspends,
    Watches,
)
from anyjob.adaptor._transport import Command, Result, Transport

__all__ = [
    "CONTRACT",
    "Absent",
    "Accepted",
    "Adaptor",
    "Answer",
    "Command",
    "Context",
    "Disposes",
    "Finds",
    "Hint",
    "InDoubt",
    "JobRef",
    "LimitsSlots",
    "Observed",
    "Option",
    "Outcome",
    "Pace",
    "ReadsOutput",
    "Refusals",
    "Rejected",
    "Report",
    "Request",
    "Result",
    "Row",
    "ServiceURL",
    "Size",
    "Starts",
    "StateTable",
    "Stream",
    "Submission",
    "Suspends",
    "Transport",
    "Unreachable",
    "Watches",
    "hookimpl",
    "parse_duration",
    "parse_size",
    "suggest",
]
