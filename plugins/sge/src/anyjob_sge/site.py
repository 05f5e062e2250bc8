"""The cluster, as qconf, qhost and qrstat print it."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from anyjob import NO_LIMIT, Machine, Queue, Reservation
from anyjob.kit import Inventory, decimal, duration, moment, number
from anyjob_sge import values

_SYSTEMS = {"lx": "Linux", "ulx": "Linux", "xlx": "Linux", "sol": "SunOS", "darwin": "Darwin", "fbsd": "FreeBSD"}
_PROCESSORS = {"amd64": "x86_64", "x64": "x86_64", "arm64": "aarch64"}


def sections(text: str, first_key: str) -> dict[str, dict[str, str]]:
    """Several objects that one qconf call printed, by name."""
    found: dict[str, dict[str, str]] = {}
    current: dict[str, str] = {}
    for key, value in re.findall(r"^(\w+) +(.*)", re.sub(r"\\\n *", "", text), re.MULTILINE):
        if key == first_key:
            current = found[value.strip()] = {}
        current[key] = value.strip()
    return found


class Site:
    """What jobs need to know of it is asked for once, and only if it is needed."""

    def __init__(self, output: Callable[..., str]) -> None:
        self._output = output
        self.inventory = Inventory(self.machines)

    @cached_property
    def consumables(self) -> dict[str, str]:
        """For each resource: YES if it is counted for each slot, JOB or HOST if once, NO if not at all."""
        table = [line.split() for line in self._output("qconf", "-sc").split("\n") if not line.startswith("#")]
        return {name: row[5].upper() for row in table if len(row) > 5 for name in row[:2]}

    @cached_property
    def environments(self) -> dict[str, dict[str, str]]:
        """The parallel environments that some queue offers, with those queues under the key `queues`."""
        offers: dict[str, list[str]] = {}
        for queue, settings in self.known_queues.items():
            for name in re.findall(r"[^\s,\]]+", re.sub(r"\[[^=\[]*=", "", settings.get("pe_list", ""))):
                offers.setdefault(name, []).append(queue)
        options = [word for name in offers if name != "NONE" for word in ("-sp", name)]
        found = sections(self._output("qconf", *options), "pe_name") if options else {}
        return {name: {**settings, "queues": " ".join(offers.get(name, ()))} for name, settings in found.items()}

    @cached_property
    def known_queues(self) -> dict[str, dict[str, str]]:
        return self._queue_settings()

    def limits(self, queue: str) -> dict[str, str]:
        return {name: _for_all(value) for name, value in self.known_queues.get(queue, {}).items()}

    def machines(self) -> list[Machine]:
        return list(machines(self._output("qhost", "-xml", "-q")))

    def queues(self) -> Iterator[Queue]:
        summaries = values.document(self._output("qstat", "-xml", "-g", "c"), "job_info")
        slots = {queue.findtext("name"): number(queue.findtext("total", "")) for queue in summaries}
        for name, settings in self._queue_settings().items():
            limit = _for_all(settings.get("h_rt", ""))
            yield Queue(name, NO_LIMIT if limit == "INFINITY" else duration(limit), slots.get(name))

    def reservations(self) -> Iterator[Reservation]:
        summaries = values.document(self._output("qrstat", "-xml", "-u", "*"), "qrstat")
        if numbers := ",".join(summary.findtext("id", "") for summary in summaries):
            yield from reservations(self._output("qrstat", "-xml", "-ar", numbers))

    def _queue_settings(self) -> dict[str, dict[str, str]]:
        return sections(self._output("qconf", "-sq", "*"), "qname")


def _for_all(setting: str) -> str:
    """What follows a comma is for particular machines."""
    return setting.partition(",")[0]


def machines(text: str) -> Iterator[Machine]:
    for host in values.document(text, "qhost").findall("host"):
        facts = {fact.get("name"): fact.text or "" for fact in host.findall("hostvalue")}
        states = [state.text or "" for state in host.findall("queue/queuevalue[@name='state_string']")]
        system, _, processor = facts.get("arch_string", "").partition("-")
        if host.get("name") != "global":
            yield Machine(
                host.get("name", ""),
                # The letters a and A only say that the machine is busy.
                available=any(not state.strip("aA") for state in states),
                cores=number(facts.get("num_proc", "")),
                memory=values.size(facts.get("mem_total", "")),
                load=decimal(facts.get("load_avg", "")),
                os=_SYSTEMS.get(system.rstrip("0123456789")),
                arch=_PROCESSORS.get(processor, processor) or None,
            )


def reservations(text: str) -> Iterator[Reservation]:
    """Jobs ask for a reservation by its number, so that is its name here."""
    for summary in values.document(text, "qrstat").findall("ar_summary"):
        facts = {fact.tag: fact.text or "" for fact in summary if not len(fact)}
        granted = summary.findall("granted_slots_list/granted_slots")
        users = [user.get("user") or user.text or "" for user in summary.findall("acl_list/*")]
        yield Reservation(
            facts.get("id", ""),
            moment(facts.get("start_time", "")),
            moment(facts.get("end_time", "")),
            sum(number(share.get("slots", "")) or 0 for share in granted),
            tuple(dict.fromkeys(share.get("queue_instance", "").partition("@")[2] for share in granted)),
            tuple(users or [facts.get("owner", "")]),
            facts,
        )
