"""What a site has: queues, machines and reservations."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import Enum
from typing import NamedTuple

from anyjob._model.units import Size
from anyjob._model.values import EMPTY


class Limit(Enum):
    """Says that there is no limit, where None would say that it is not known."""

    NONE = "no limit"


NO_LIMIT = Limit.NONE


class Queue(NamedTuple):
    name: str
    max_wall_time: timedelta | Limit | None = None
    max_slots: int | Limit | None = None
    """The most cores that one job can have."""
    default: bool = False


class Machine(NamedTuple):
    name: str
    available: bool = True
    cores: int | None = None
    memory: Size | None = None
    load: float | None = None
    os: str | None = None
    """As `uname -s` prints it."""
    arch: str | None = None
    """As `uname -m` prints it."""


class ReservationRequest(NamedTuple):
    duration: timedelta
    start_time: datetime | None = None
    """None for as soon as possible."""
    name: str | None = None
    nodes: int | None = None
    slots: int | None = None
    machines: tuple[str, ...] = ()
    queue: str | None = None
    users: tuple[str, ...] = ()
    """Empty for the user who asks."""
    native: Mapping[str, str | bool | None] = EMPTY


class Reservation(NamedTuple):
    name: str
    """For `JobDescription.reservation`."""
    start_time: datetime | None = None
    end_time: datetime | None = None
    slots: int | None = None
    machines: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    native: Mapping[str, str] = EMPTY
