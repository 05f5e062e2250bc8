"""`Service.monitor` and `Service.reservations`."""

import builtins
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from anyjob._model import values
from anyjob._model.capability import Capability
from anyjob._model.description import checked
from anyjob._model.errors import BadParameter, DoesNotExist, suggest
from anyjob._model.site import Machine, Queue, Reservation, ReservationRequest
from anyjob._model.units import parse_duration
from anyjob._runtime.engine import Engine


class Monitor:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def queues(self) -> list[Queue]:
        return list(self._engine.ask(Capability.MONITOR, "list queues", "queues"))

    def machines(self) -> list[Machine]:
        return list(self._engine.ask(Capability.MONITOR, "list machines", "machines"))

    def categories(self) -> list[str]:
        """What `JobDescription.category` can be."""
        return sorted(self._engine.backend.site.categories)


class Reservations:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def request(
        self,
        *,
        duration: timedelta | str | None = None,
        start_time: datetime | str | None = None,
        end_time: datetime | str | None = None,
        name: str | None = None,
        nodes: int | None = None,
        slots: int | None = None,
        machines: str | Iterable[str] = (),
        queue: str | None = None,
        users: str | Iterable[str] = (),
        native: Mapping[str, Mapping[str, str | int | bool | None]] = values.EMPTY,
    ) -> Reservation:
        """Reserve `nodes`, `slots` (cores) or named `machines`, for a `duration` or until an `end_time`."""

        def optional(label: str, value: object, check: Callable[[Any], Any]) -> Any:
            return None if value is None else checked(label, value, check)

        start, end = optional("start_time", start_time, values.moment), optional("end_time", end_time, values.moment)
        if (duration is None) == (end is None):
            raise BadParameter("A reservation needs either a duration or an end_time.")
        label, length = ("duration", duration) if end is None else ("end_time", end - (start or datetime.now(UTC)))
        request = ReservationRequest(
            checked(label, length, parse_duration),
            start,
            optional("name", name, values.word),
            optional("nodes", nodes, values.count),
            optional("slots", slots, values.count),
            checked("machines", machines, values.words),
            optional("queue", queue, values.word),
            checked("users", users, values.words),
            checked("native", native).get(self._engine.url.scheme, values.EMPTY),
        )
        return self.get(self._ask("reserve", request))

    def list(self) -> builtins.list[Reservation]:
        return builtins.list(self._ask("reservations"))

    def get(self, name: str) -> Reservation:
        known = {reservation.name: reservation for reservation in self.list()}
        if name not in known:
            raise DoesNotExist(f"There is no reservation {name!r}. {suggest(name, known)}")
        return known[name]

    def terminate(self, reservation: Reservation | str) -> None:
        self._ask("end_reservation", self.get(reservation if isinstance(reservation, str) else reservation.name).name)

    def _ask(self, method: str, *arguments: object) -> Any:
        return self._engine.ask(Capability.RESERVATIONS, "handle reservations", method, *arguments)
