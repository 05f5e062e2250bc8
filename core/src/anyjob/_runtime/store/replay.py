"""From a submission's journal lines back to its jobs."""

from collections.abc import Iterable
from typing import Any

from anyjob._model.description import JobDescription
from anyjob._model.info import JobInfo
from anyjob._model.spans import from_spans
from anyjob._runtime.entries import Entry, Group, client_of, note_canceled, token_of
from anyjob._runtime.store import codec
from anyjob._runtime.store.history import Event
from anyjob.adaptor import Submission


def rebuild(name: str, header: dict[str, Any]) -> Group:
    """A submission as it was before anything was sent."""
    descriptions = [codec.revive(JobDescription, stored) for stored in header["descriptions"]]
    uniform = len(descriptions) == 1
    submission = Submission(
        name, header["directory"], uniform, header["slot_limit"], merged=header.get("merged", False)
    )
    group = Group(submission, codec.moment(header["time"]), header["bulk"], header["key"])
    group.senders, group.fetching = {client_of(name): header["sender"]}, False
    group.profile = header["options"].get("profile")
    for position, index in enumerate(from_spans(header["jobs"])):
        group.entries[index] = Entry(descriptions[0 if uniform else position], group, index)
    return group


def replay(group: Group, events: Iterable[Event]) -> dict[Entry, JobInfo]:
    """Bring a submission's entries up to date, and return the statuses that they should move to.

    Clients' files come in no particular order, so no event may depend on having seen another.
    """
    events = list(events)
    statuses: dict[Entry, JobInfo] = {}
    withdrawn = {
        (details["call"], index)
        for event, details in events
        if event == "unsent"
        for index in from_spans(details["jobs"])
    }
    for event, details in events:
        entries = [group.entries[index] for index in from_spans(details["jobs"])]
        if event == "sending":
            if "sender" in details:
                group.senders[client_of(details["call"])] = details["sender"]
            for entry in entries:
                if entry.native_id is None:
                    token = token_of(details["call"], entry)
                    if (details["call"], entry.index) not in withdrawn:
                        entry.token = token
                    elif entry.token == token:
                        entry.token = None
        elif event == "accepted":
            first = codec.revive(JobInfo, details["info"])
            handles = codec.unpack_repeats(details["handles"])
            for entry, native_id, handle in zip(entries, details["ids"], handles, strict=True):
                if entry.native_id is None:
                    entry.native_id, entry.handle = native_id, handle
                    entry.token = details["call"] and token_of(details["call"], entry)
                    statuses.setdefault(entry, first)
        elif event == "started":
            for entry in entries:
                entry.started = True
        elif event == "canceled":
            note_canceled(entries)
    timed = sorted((e for e in events if e[0] in ("moved", "changed", "ended", "left")), key=lambda e: e[1]["time"])
    for event, details in timed:
        entries = [group.entries[index] for index in from_spans(details["jobs"])]
        if event == "ended":
            verdict = codec.revive(JobInfo, details["info"])
            for entry in entries:
                if entry not in statuses or not statuses[entry].state.final:
                    statuses[entry] = verdict
        elif event == "moved":
            entries[0].handle = details["handle"]
        elif event == "left":
            group.left |= {details["client"]}
        else:
            group.submission = group.submission._replace(slot_limit=details["slot_limit"])
            group.paused = details["paused"]
    return statuses
