"""The live jobs, as `qstat -xml` lists them."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from anyjob.adaptor import Observed
from anyjob.kit import duration, expand_ranges, moment, number
from anyjob_sge import ids, values


class Row(NamedTuple):
    """A job, a started task, or all of an array's waiting tasks that are in one state."""

    number: str
    tasks: list[int]
    mark: str
    requests: dict[str, str]
    predecessors: list[str]
    """The job numbers that it still waits for."""
    observed: Observed

    @property
    def native_ids(self) -> list[str]:
        return [ids.task_id(self.number, task) for task in self.tasks] or [self.number]

    @property
    def first_id(self) -> str:
        return ids.task_id(self.number, self.tasks[0]) if self.tasks else self.number

    @property
    def waits(self) -> bool:
        return "q" in self.observed.state

    @property
    def held(self) -> bool:
        return self.waits and "h" in self.observed.state


def rows(text: str) -> list[Row]:
    """With `-g t`, a parallel job is listed once for each of its slots."""
    slots: dict[tuple[str, str], list[Element]] = {}
    for element in values.document(text, "job_info").iter("job_list"):
        slots.setdefault((element.findtext("JB_job_number", ""), element.findtext("tasks", "")), []).append(element)
    return [_row(job_id, tasks, elements) for (job_id, tasks), elements in slots.items()]


def _row(job_id: str, tasks: str, slots: list[Element]) -> Row:
    slots.sort(key=lambda slot: slot.findtext("master") != "MASTER")
    job = slots[0]
    places = [place.partition("@") for slot in slots if (place := slot.findtext("queue_name"))]
    requests = {request.get("name", ""): request.text or "" for request in job.findall("hard_request")}
    state = job.findtext("state", "")
    observed = Observed(
        state,
        machines=tuple(dict.fromkeys(host for _, _, host in places)),
        queue=places[0][0] if places else ",".join(queue.text or "" for queue in job.findall("hard_req_queue")) or None,
        priority=number(job.findtext("JB_priority", "")),
        wall_time=duration(requests.get("h_rt", "")),
        started=None if "q" in state else moment(job.findtext("JAT_start_time", "")),
    )
    predecessors = [other.text or "" for other in job.findall("predecessor_jobs")]
    mark = ids.mark_in(job.findtext("JB_name", ""))
    return Row(job_id, expand_ranges(tasks) if tasks else [], mark, requests, predecessors, observed)


class Details(NamedTuple):
    mark: str = ""
    """From the path of the job's log."""
    error: str = ""
    """Why the job is in the error state."""


def details(text: str) -> Iterator[tuple[str, Details]]:
    """From `qstat -xml -j`, which some versions do not keep well-formed. Users' text has no `<` in it."""
    for job in text.split("<JB_job_number>")[1:]:
        log = re.search(r"<JB_stdout_path_list>\s*<\w+>\s*<PN_path>([^<]*)", job)
        error = re.search(r"<QIM_message>(?:[^<\[]*\[[0-9:]+\]: )?(?:error: )?([^<]*)", job)
        yield job.partition("<")[0], Details(f"/{log[1]}" if log else "", html.unescape(error[1]) if error else "")
