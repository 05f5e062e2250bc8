"""The client's side of one runner: starts it, sends it requests and follows its log."""

import json
import os
import posixpath
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from anyjob import INDEX, NoSuccess, TryLater
from anyjob.adaptor import Observed
from anyjob.kit import Tail
from anyjob_local.target import Target

_ATOMIC_WRITE = 512
_PATIENCE = 60.0
_TRUST = 5.0
"""For this long after a sign of life, a runner is not checked on."""


class Link:
    def __init__(self, target: Target, path: str) -> None:
        self.path = path
        self.jobs: dict[str, Observed] = {}
        self.exited = False
        self._target = target
        self._log = Tail(target.transport, f"{path}+log")
        self._host = ""
        self._alive_at = -float("inf")
        self._unanswered: str | None = None
        self._fault: str | None = None
        self._empty_streams: dict[str, Sequence[str]] = {}
        self._news: list[str] = []

    def launch(self, request: dict[str, Any], environment: Mapping[str, str] | None) -> None:
        """Start the runner with its first request."""
        order = {"verb": "serve", "request": self._numbered(request), "environment": environment, "placeholder": INDEX}
        self._target.run({**order, "runner": self.path})
        self._await_answer()

    def ask(self, request: dict[str, Any]) -> bool:
        """True once the runner has done it, False if it has gone without. Raises if that is not known."""
        if self.exited:
            return False
        line = json.dumps(self._numbered(request), separators=(",", ":"))
        directory, parcel = posixpath.dirname(self.path), f"{self._unanswered}+request"
        if in_file := len(line) >= _ATOMIC_WRITE:
            self._target.transport.append(f"{directory}/{parcel}", line.encode())
        self.tell(parcel if in_file else line)
        if not (done := self._await_answer()) and in_file:
            self._target.transport.remove(directory, [parcel])
        return done

    def tell(self, line: str) -> None:
        self._target.transport.append(f"{self.path}+pipe", f"{line}\n".encode())

    def inspect(self, tokens: Sequence[str] = (), *, kill: bool = False) -> tuple[str, list[str]]:
        """Where the runner is: "here", "elsewhere" or "gone". If gone, which of these jobs still run."""
        place, orphans = self._target.run({"verb": "inspect", "runner": self.path, "tokens": tokens, "kill": kill})
        self.look()
        self._alive_at, self.exited = time.monotonic(), place == "gone"
        return place, orphans

    def reports(self, tokens: Sequence[str]) -> dict[str, Observed]:
        """On those of these jobs that have ended, or that something still looks after."""
        self.look()
        live = [token for token in tokens if token in self.jobs and not self.jobs[token].finished]
        orphans: list[str] = []
        if live and not self._shows_life():
            _, orphans = self.inspect([token for token in live if self.jobs[token].started])
        known = {token: self.jobs[token] for token in tokens if token in self.jobs}
        if not self.exited:
            return known
        left = {token: known[token]._replace(state="ORPHANED", message="its runner has gone") for token in orphans}
        return left | {token: seen for token, seen in known.items() if seen.finished}

    def wrote_nothing(self, token: str, stream: str) -> bool:
        if token not in self.jobs or not self.jobs[token].finished:
            self.look()
        return (token in self.jobs and not self.jobs[token].started) or stream in self._empty_streams.get(token, ())

    def take_news(self) -> list[str]:
        """The jobs whose state has changed."""
        news, self._news = self._news, []
        return news

    def look(self) -> None:
        for line in self._log.new_lines():
            match json.loads(line):
                case ["state", state, tokens, details]:
                    self._take(state, tokens, details)
                case ["ack", name, fault] if name == self._unanswered:
                    self._unanswered, self._fault, self._alive_at = None, fault, time.monotonic()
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
        self._news += [token for token in tokens if token in self.jobs]
        self.jobs.update(dict.fromkeys(tokens, observed))
        if details.get("empty"):
            self._empty_streams[tokens[0]] = details["empty"]

    def _numbered(self, request: dict[str, Any]) -> dict[str, Any]:
        self._unanswered = os.urandom(6).hex()
        return {**request, "id": self._unanswered}

    def _shows_life(self) -> bool:
        """A prompt answer saves starting a Python to look for the runner."""
        if self.exited or time.monotonic() - self._alive_at < _TRUST:
            return not self.exited
        if not self._unanswered:  # Or the pipe of a runner that is stuck would fill up.
            with suppress(NoSuccess):
                self.tell(json.dumps(self._numbered({"verb": "ping"})))
        for pause in 0.0005, 0.003, 0.015:
            time.sleep(pause)
            self.look()
            if not self._unanswered:
                return True
        return False

    def _await_answer(self) -> bool:
        began = checked = time.monotonic()
        self.look()
        while self._unanswered and not self.exited:
            now = time.monotonic()
            if now - began > _PATIENCE:
                raise TryLater(f"The runner on {self._host} does not answer. Is the disk with {self.path} full?")
            if now - checked > 0.5:
                if self.inspect()[0] == "elsewhere":
                    raise TryLater(f"The job's runner is on {self._host}, and can be reached only from there.")
                checked = time.monotonic()
            time.sleep(min((now - began) / 4 + 0.00005, 0.05))
            self.look()
        if self._fault and not self._unanswered:
            raise TryLater(f"The runner on {self._host} went wrong: {self._fault}.")
        return not self._unanswered
