"""What a service can do beyond submit, status and cancel."""

from enum import StrEnum


class Capability(StrEnum):
    OUTPUT = "output"
    SUSPEND = "suspend"
    HOLD = "hold"
    SIGNAL = "signal"
    ALTER = "alter"
    REQUEUE = "requeue"
    RENDER = "render"
    STAGING = "staging"
    MONITOR = "monitor"
    RESERVATIONS = "reservations"
    FIND = "find"
    """A submit whose answer was lost can be looked up."""
    SLOT_LIMIT = "slot limit"
    """The back end enforces `slot_limit` itself, so the client need not stay."""
