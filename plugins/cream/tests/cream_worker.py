"""The stand-in's batch system and worker node, after the makers' JobWrapper.java and jobwrapper.tpl."""

import os
import re
import shutil
import signal
import threading
from datetime import UTC, datetime
from pathlib import Path

from soap_standin import Process

FINAL = ("DONE-OK", "DONE-FAILED", "CANCELLED", "ABORTED")
_STRING = r'"(?:[^"\\]|\\.)*"'


def attributes(jdl):
    """By lower-case name. Like the server, it takes the quotes off a string and leaves its escapes in."""
    found = {}
    for name, value in re.findall(rf'(\w+)\s*=\s*((?:{_STRING}|[^";])*);', jdl):
        strings = [text[1:-1] for text in re.findall(_STRING, value)]
        found[name.lower()] = strings if value[0] == "{" else strings[0] if value[0] == '"' else value
    return found


class Job:
    def __init__(self, name, owner, jdl, directory):
        self.id, self.owner, self.jdl, self.directory = name, owner, jdl, directory
        self.ad = attributes(jdl)
        self.process = self.thread = None
        self.cancelled = threading.Event()
        self.lock = threading.RLock()
        self.status = {}
        self.move("REGISTERED")
        for sandbox in "ISB", "OSB":
            (directory / sandbox).mkdir(parents=True)

    @property
    def state(self):
        return self.status["name"]

    def move(self, name, **details):
        with self.lock:
            if self.status.get("name") not in FINAL:
                self.status = {"name": name, "timestamp": datetime.now(UTC).isoformat(), **details}

    def start(self, gates):
        """The job stays in each state that `gates` has an event for, until that is set."""
        self.move("PENDING")
        self.thread = threading.Thread(target=self._live, args=[gates], daemon=True)
        self.thread.start()

    def cancel(self, description):
        with self.lock:
            self.move("CANCELLED", description=description)
            self.cancelled.set()
            if self.process:
                self.process.signal(signal.SIGTERM)
                self.process.signal(signal.SIGCONT)

    def pause(self, number, state):
        with self.lock:
            self.move(state)
            self.process.signal(number)

    def _live(self, gates):
        for state in "PENDING", "IDLE":
            self.move(state)
            while state in gates and not gates[state].wait(0.02) and not self.cancelled.is_set():
                pass
        work = self.directory / self.id
        work.mkdir()
        self.move("RUNNING")
        try:
            code = self._wrap(work)
        except OSError as error:
            self.move("DONE-FAILED", exitCode="W", failureReason=str(error))
        else:
            self.move("DONE-OK", exitCode=str(code))

    def _wrap(self, work):
        for item in self.ad.get("inputsandbox", ()):
            self._copy(self.directory / "ISB" / Path(item).name, work / Path(item).name, "Cannot move ISB")
        program = work / self.ad["executable"]
        if not program.exists():
            raise OSError(f"{self.ad['executable']} not found or unreadable")
        if program.is_relative_to(work):
            program.chmod(0o755)
        streams = [self.ad.get(name, "/dev/null") for name in ("stdoutput", "stderror")]
        line = f'exec "{program}" {self.ad.get("arguments", "")} > "{streams[0]}" 2> "{streams[1]}"'
        variables = {name: os.getenv(name, "") for name in ("X509_CERT_DIR", "LD_PRELOAD")}
        variables["X509_USER_PROXY"] = str(self.directory / "proxy")
        with self.lock:
            if self.cancelled.is_set():
                return 1
            self.process = Process(["/bin/sh", "-c", line], work, variables)
            self.move("REALLY-RUNNING")
        while self.process.code is None:
            if self.cancelled.wait(0.02):
                threading.Event().wait(0.3)  # The batch system's grace after SIGTERM.
                self.process.kill()
        for name in self.ad.get("outputsandbox", ()):
            if (work / name).is_file():  # A missing file is only a warning.
                self._copy(work / name, self.directory / "OSB" / Path(name).name, "Cannot upload")
        shutil.rmtree(work, ignore_errors=True)
        return max(self.process.code, 0)  # The wrapper divides the wait status by 256, which loses a signal.

    def _copy(self, source, destination, failure):
        try:
            shutil.copyfile(source, destination)
        except OSError as error:
            raise OSError(f"{failure} ({error})") from None
