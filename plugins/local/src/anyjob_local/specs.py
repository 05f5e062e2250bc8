"""From requests to what the runner is told."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from anyjob.adaptor import JobRef, Request
from anyjob.kit import setup_script


def scheduling(fields: Mapping[str, Any]) -> dict[str, Any]:
    converters: dict[str, Callable[[Any], Any]] = {
        "priority": int,
        "wall_time": lambda limit: limit.total_seconds(),
        "start_time": lambda when: when.timestamp(),
        "processes": lambda count: (count, count) if isinstance(count, int) else count,
    }
    return {name: converters[name](value) for name, value in fields.items() if name in converters}


def by_runner(jobs: Sequence[JobRef]) -> dict[str, list[str]]:
    """A job's handle is its runner's path, and its id is its token."""
    tokens: dict[str, list[str]] = {}
    for job in jobs:
        tokens.setdefault(job.handle, []).append(job.native_id)
    return tokens


def order(requests: Sequence[Request], directory: Callable[[Request], str]) -> dict[str, Any]:
    submission = requests[0].submission
    predecessors: dict[str, dict[str, list[str]]] = {}
    names: dict[int, str] = {}
    specs = []
    for request in requests[:1] if submission.uniform else requests:
        job = request.template
        spec = {name: job.given[name] for name in ("input", "output", "error", "hold") if name in job.given}
        spec |= scheduling(job.given) | {"directory": directory(request)}
        if job.setup:
            spec["script"] = setup_script(job)
        else:
            spec["argv"], spec["environment"] = (job.executable, *job.arguments), job.environment
        if request.after.jobs:
            spec["after"] = names.setdefault(id(request.after), str(len(names)))  # Many share one, which may be long.
            if spec["after"] not in predecessors:
                predecessors[spec["after"]] = by_runner(request.after.jobs)
        specs.append(spec)
    return {
        "verb": "submit",
        "submission": submission.id,
        "limit": submission.slot_limit,
        "merged": submission.merged,
        "tokens": [request.token for request in requests],
        "specs": specs,
        "predecessors": predecessors,
    }
