"""The client's side of one runner: starts it, sends it requests and follows its log."""

import json
import os
import posixpath
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from anyjob import INDEX, NoSuccess, TryLater
from anyjob.adaptor import Command, Hint, Observed, Transport
from anyjob.kit import Tail

_BOOT = """# anyjob runner
import json, sys
order = json.loads(sys.stdin.buffer.read().decode())
for name, source in order.pop("modules"):
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, "exec"), vars(module))
module.main(order)"""
_ATOMIC_WRITE = 512
_PATIENCE = 60.0
_TRUST = 5.0
"""For this long after a sign of life, a runner is not checked on."""


@cache
def _modules() -> list[tuple[str, str]]:
    sources = []
    for name in "tree", "files", "launch", "gates", "tasks", "main":
        with open(os.path.join(os.path.dirname(__file__), "host", f"{name}.py"), encoding="utf-8") as file:
            sources.append((f"anyjob_local.host.{name}", file.read()))
    return sources


def run_on_host(transport: Transport, python: Sequence[str], order: dict[str, Any]) -> str:
    """Runs `host.main.main(order)` on the target, and returns what it prints."""
    payload = json.dumps({**order, "modules": _modules()}).encode()
    (result,) = transport.run([Command([*python, "-I", "-S", "-c", _BOOT], payload)])
    if result.status is None:
        raise TryLater(result.complaint)
    if result.status != 0:
        raise NoSuccess(
            f"Cannot start the job runner: {result.complaint[-300:]}. "
            "It needs Python 3.6 or later on the host; the option `python` names one."
        )
    return result.text


class Link:
    def __init__(self, transport: Transport, python: Sequence[str], path: str) -> None:
        self.path = path
        self._transport = transport
        self._python = python
        self._log = Tail(transport, f"{path}+log")
        self._awaited, self._acked, self._fault = "", False, None
        self._host = ""
        self.exited = False
        self._alive_at = -float("inf")
        self.jobs: dict[str, Observed] = {}
        self.empty: dict[str, Sequence[str]] = {}
        """The streams that ended jobs left empty."""
        self.hints: list[Hint] = []

    def launch(self, request: dict[str, Any], environment: Mapping[str, str] | None) -> bool:
        """Start the runner with its first request. Says whether it took that."""
        request = {**request, "id": os.urandom(6).hex()}
        self._run({"verb": "serve", "request": request, "environment": environment, "placeholder": INDEX})
        return self._await(request["id"])

    def ask(self, request: dict[str, Any]) -> bool:
        """True once the runner has done it, False if it has gone without. Raises if that is not known."""
        if self.exited:
            return False
        name = os.urandom(6).hex()
        line = json.dumps({**request, "id": name}, separators=(",", ":"))
        directory, parcel = posixpath.dirname(self.path), f"{name}+request"
        if in_file := len(line) >= _ATOMIC_WRITE:
            self._transport.append(f"{directory}/{parcel}", line.encode())
        self.tell(parcel if in_file else line)
        if not (done := self._await(name)) and in_file:
            self._transport.remove(directory, [parcel])
        return done

    def tell(self, line: str) -> None:
        self._transport.append(f"{self.path}+pipe", f"{line}\n".encode())

    def inspect(self, tokens: Sequence[str] = (), *, kill: bool = False) -> tuple[str, list[str]]:
        """Where the runner is: "here", "elsewhere" or "gone". If gone, which of these jobs still run."""
        facts = json.loads(self._run({"verb": "inspect", "tokens": tokens, "kill": kill}))
        self.look()
        self._alive_at, self.exited = time.monotonic(), facts["place"] == "gone"
        return facts["place"], facts["orphans"]

    def reports(self, tokens: Sequence[str]) -> dict[str, Observed]:
        """On those of these jobs that have ended, or that something still looks after."""
        self.look()
        live = [token for token in tokens if token in self.jobs and not self.jobs[token].finished]
        orphans: Sequence[str] = ()
        if live and (self.exited or time.monotonic() - self._alive_at > _TRUST):
            orphans = self.inspect([token for token in live if self.jobs[token].started])[1]
        known = {token: self.jobs[token] for token in tokens if token in self.jobs}
        if not self.exited:
            return known
        left = {token: known[token]._replace(state="ORPHANED", message="its runner has gone") for token in orphans}
        return left | {token: seen for token, seen in known.items() if seen.finished}

    def look(self) -> None:
        for line in self._log.new_lines():
            match json.loads(line):
                case ["state", state, tokens, details]:
                    self._take(state, tokens, details)
                case ["ack", name, fault] if name == self._awaited:
                    self._acked, self._fault = True, fault
                case ["host", name]:
                    self._host = name
                case ["exit"]:
                    self.exited = True

    def _take(self, state: str, tokens: list[str], details: dict[str, Any]) -> None:
        ran = "pid" in details
        observed = Observed(
            state,
            {"pid": str(details["pid"])} if ran else {},
            details.get("exit_code"),
            details.get("signal"),
            details.get("message", ""),
            machines=(self._host,) if ran else (),
            priority=details.get("priority"),
            wall_time=timedelta(seconds=details["wall_time"]) if "wall_time" in details else None,
            attempts=details["attempts"],
            started=datetime.fromtimestamp(details["started"], UTC) if ran else None,
            finished=datetime.fromtimestamp(details["finished"], UTC) if "finished" in details else None,
            cpu_time=timedelta(seconds=details["cpu"]) if "cpu" in details else None,
            peak_memory=details.get("memory"),
        )
        self.hints += [Hint(token) for token in tokens if token in self.jobs]
        self.jobs.update(dict.fromkeys(tokens, observed))
        if details.get("empty"):
            self.empty[tokens[0]] = details["empty"]

    def _await(self, name: str) -> bool:
        self._awaited, self._acked = name, False
        began = checked = time.monotonic()
        while True:
            self.look()
            now = time.monotonic()
            if not (self._acked or self.exited) and now - checked > 0.5:
                place, checked = self.inspect()[0], time.monotonic()
                if place == "elsewhere":
                    raise TryLater(f"The job's runner is on {self._host}, and can be reached only from there.")
            if self._acked or self.exited:
                self._alive_at = now
                if self._acked and self._fault:
                    raise TryLater(f"The runner on {self._host} went wrong: {self._fault}.")
                return self._acked
            if now - began > _PATIENCE:
                raise TryLater(f"The runner on {self._host} does not answer. Is the disk with {self.path} full?")
            time.sleep(min((now - began) / 4 + 0.00005, 0.05))

    def _run(self, order: dict[str, Any]) -> str:
        return run_on_host(self._transport, self._python, {**order, "runner": self.path})
