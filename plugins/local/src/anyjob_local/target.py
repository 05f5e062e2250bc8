"""The machine that jobs run on: how to run the `host` package there, and what a single machine has to refuse."""

import json
import os
import sys
from functools import cache, cached_property
from typing import Any

from anyjob import BadParameter, Error, JobDescription, Machine, NoSuccess, NotSupported, PermissionDenied, TryLater
from anyjob.adaptor import Command, Size, Transport
from anyjob.kit import Inventory

# Red Hat 8 may have only the second.
_ANY_PYTHON = 'exec "$(command -v python3 || command -v /usr/libexec/platform-python || echo python3)" "$@"'
_BOOT = """# anyjob runner
import json, sys
order = json.loads(sys.stdin.buffer.read().decode())
for name, source in order.pop("modules"):
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, "exec"), vars(module))
module.main(order)"""


@cache
def _modules() -> list[tuple[str, str]]:
    sources = []
    for name in "tree", "files", "launch", "gates", "tasks", "main":
        with open(os.path.join(os.path.dirname(__file__), "host", f"{name}.py"), encoding="utf-8") as file:
            sources.append((f"anyjob_local.host.{name}", file.read()))
    return sources


class Target:
    def __init__(self, transport: Transport, python: str | None) -> None:
        self.transport = transport
        python = python or (sys.executable if transport.local else None)
        self._python = [python] if python else ["sh", "-c", _ANY_PYTHON, "sh"]
        self._aliases = Inventory(self._under_each_name)

    def run(self, order: dict[str, Any]) -> Any:
        """Calls `host.main.main(order)` there, and returns what that prints."""
        payload = json.dumps({**order, "modules": _modules()}).encode()
        (result,) = self.transport.run([Command([*self._python, "-I", "-S", "-c", _BOOT], payload)])
        if result.status is None:
            raise TryLater(result.complaint)
        if result.status != 0:
            raise NoSuccess(
                f"Cannot start the job runner: {result.complaint[-300:]}. "
                "It needs Python 3.6 or later on the host; the option `python` names one."
            )
        return json.loads(result.stdout or "null")

    def machine(self) -> Machine:
        facts = self.run({"verb": "describe"})
        return Machine(**facts["machine"], memory=Size(facts["memory"]))

    def refusal(self, job: JobDescription) -> Error | None:
        if job.nodes not in (None, 1):
            return NotSupported(f"nodes: there is one machine here, not {job.nodes}.")
        try:
            self._aliases.chosen(job)
        except BadParameter as error:
            return error
        return self.priority_refusal(job.priority, ceiling=0)

    def priority_refusal(self, priority: int | None, ceiling: int) -> Error | None:
        if priority is not None and not -19 <= priority <= 20:
            return BadParameter("priority: it is the negative of a nice value here, so from -19 to 20.")
        if priority is not None and priority > ceiling and not self._is_root:
            return PermissionDenied(f"priority: only root may raise it above {ceiling}.")
        return None

    @cached_property
    def _is_root(self) -> bool:
        return bool(self.run({"verb": "describe"})["root"])

    def _under_each_name(self) -> list[Machine]:
        machine = self.machine()
        names = machine.name, machine.name.partition(".")[0], self.transport.url.host or "localhost"
        return [machine._replace(name=name) for name in dict.fromkeys(names)]
