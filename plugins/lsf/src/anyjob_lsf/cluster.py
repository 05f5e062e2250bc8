"""Which LSF this is, and what the site has."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from anyjob import NO_LIMIT, Machine, NoSuccess, PermissionDenied, Queue
from anyjob.adaptor import Size
from anyjob.kit import Inventory, decimal, number
from anyjob_lsf import units

_READ_SETTINGS = 'cat "${LSF_ENVDIR:-/etc}/lsf.conf" && echo && echo "LSF_UNIT_FOR_LIMITS=$LSF_UNIT_FOR_LIMITS"'
_ARCHES = {"X86_64": "x86_64", "PPC64LE": "ppc64le", "PPC64": "ppc64", "ARM64": "aarch64", "AARCH64": "aarch64"}


class Cluster:
    """`output` runs a command. Settings are asked for once, and only when they are needed."""

    def __init__(self, output: Callable[..., str]) -> None:
        self._output = output
        self.inventory = Inventory(lambda: self.machines(cores="MAX"))
        """Its `cores` are job slots, which a site may set freely."""

    @cached_property
    def version(self) -> tuple[int, ...]:
        """IBM's; empty for the open relatives."""
        text = self._output("lsid")
        if "My cluster name is" not in text:
            raise NoSuccess(f"lsid does not name a cluster: {text[:200]!r}")
        named = re.search(r"^[\w ]*\bLSF\b[A-Za-z ]*([0-9]{1,3}(?:\.[0-9]{1,3})+)", text, re.MULTILINE)
        return tuple(map(int, named[1].split("."))) if named else ()

    @property
    def ibm(self) -> bool:
        return bool(self.version)

    @property
    def recent(self) -> bool:
        """It prints JSON, and takes sizes with a unit."""
        return self.version >= (10, 1, 0, 2)

    @cached_property
    def _parameters(self) -> dict[str, int]:
        text = self._output("bparams", "-a" if self.ibm else "-l")
        if not re.search(r"[A-Z]_[A-Z]+ += ", text):
            raise NoSuccess(f"bparams does not list the parameters: {text[:200]!r}")
        return {name: int(value) for name, value in re.findall(r"\b(MAX_[A-Z_]+) += +([0-9]{1,10})\b", text)}

    @property
    def largest_array(self) -> int:
        return min(self._parameters.get("MAX_JOB_ARRAY_SIZE", 1000), 10_000)

    @property
    def normal_priority(self) -> int:
        return self._parameters.get("MAX_USER_PRIORITY", 0) // 2

    def priority(self, ours: int) -> int:
        most = self._parameters.get("MAX_USER_PRIORITY", 0)
        if not most:
            raise PermissionDenied("priority: the site has no job priorities, as it has not set MAX_USER_PRIORITY.")
        if not 1 <= most // 2 + ours <= most:
            raise PermissionDenied(f"priority: the site allows {1 - most // 2} to {most - most // 2}, not {ours}.")
        return most // 2 + ours

    @cached_property
    def _unit(self) -> str:
        text = self._output("sh", "-c", _READ_SETTINGS)
        return "".join(re.findall(r'^ *LSF_UNIT_FOR_LIMITS="?([A-Za-z])', text, re.MULTILINE)[-1:]).upper()

    def memory(self, size: int, default_unit: str) -> str:
        """A bare number is in the site's unit, if it has chosen one."""
        unit = "M" if self.recent else self._unit or default_unit
        return str(-(-size // 1024 ** ("KMGTPEZ".find(unit) + 1))) + "MB" * self.recent

    def reruns(self, queue: str | None) -> bool:
        """Whether this queue, or a default one, makes its jobs rerunnable."""
        meant = f"QUEUE: {queue}\n" if queue else "This is the default queue"
        return any(meant in block and re.search(r"RERUNNABLE *: *yes", block) for block in self._queue_blocks)

    @cached_property
    def _queue_blocks(self) -> list[str]:
        return re.split(r"^(?=QUEUE: )", self._output("bqueues", "-l"), flags=re.MULTILINE)[1:]

    def queues(self) -> Iterator[Queue]:
        vars(self).pop("_queue_blocks", None)
        for block in self._queue_blocks:
            run, tasks = units.limits(block.rpartition("MAXIMUM LIMITS")[2])
            name = block.partition("\n")[0].removeprefix("QUEUE: ").strip()
            yield Queue(name, run or NO_LIMIT, tasks or NO_LIMIT, "This is the default queue" in block)

    def machines(self, cores: str = "ncpus") -> Iterator[Machine]:
        hardware, loads = (_table(self._output(command, "-w")) for command in ("lshosts", "lsload"))
        # -X unfolds host groups.
        for name, batch in _table(self._output("bhosts", "-w", *["-X"] * self.ibm)).items():
            host, load = hardware.get(name, {}) | batch, loads.get(name, {}).get("r1m", "").lstrip("*")
            kind, memory = host.get("type", "").upper(), host.get("maxmem", "")
            yield Machine(
                name,
                available=batch.get("STATUS") in ("ok", "closed_Full", "closed_Busy", "closed_Excl"),
                cores=number(host.get(cores, "")),
                memory=Size(size) if (size := units.size(memory)) else None,
                load=decimal(load),
                os="Linux" if kind.startswith("LINUX") or kind == "X86_64" else None,
                arch=_ARCHES.get(kind.removeprefix("LINUX").lstrip("_")),
            )


def _table(text: str) -> dict[str, dict[str, str]]:
    """By host."""
    header, *rows = [line.split() for line in text[text.find("HOST_NAME") :].splitlines() if line.strip()] or [[]]
    if header[:1] != ["HOST_NAME"]:
        raise NoSuccess(f"LSF's list of hosts cannot be read: {text[:200]!r}")
    return {row[0]: dict(zip(header, row, strict=False)) for row in rows}
