"""A site's hooks and defaults, and the job categories that it can add to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

from anyjob._model.address import ServiceURL
from anyjob._model.description import JobDescription
from anyjob._model.errors import BadParameter, Error, NoSuccess, suggest
from anyjob._runtime.log import log
from anyjob._runtime.plugins import discovery, presets
from anyjob.adaptor import Category

_COUNT = "{processes}"


def _openmp(job: JobDescription) -> JobDescription:
    return job.replace(environment={"OMP_NUM_THREADS": job.threads_per_process or 1, **job.environment})


def _launched_by(launcher: Sequence[str], job: JobDescription) -> JobDescription:
    job = (_openmp(job) if job.threads_per_process else job).replace(processes=job.processes or job.nodes or 1)
    program = [job.executable, *job.arguments]
    if isinstance(job.processes, int):
        executable, *arguments = [word.replace(_COUNT, str(job.processes)) for word in launcher]
        return job.replace(executable=executable, arguments=[*arguments, *program])
    import shlex

    script = shlex.join(launcher).replace(_COUNT, "'\"$ANYJOB_PROCESSES\"'")
    return job.replace(executable="/bin/sh", arguments=["-c", f'exec {script} "$@"', "sh", *program])


def _defined(table: Mapping[str, Any], built_in: Category | None, job: JobDescription) -> JobDescription:
    """A profile's category. Without a launcher it only adds to the category of the same name."""
    environment = {**table.get("environment", {}), **job.environment}
    job = job.replace(setup=[*job.setup, *table.get("setup", ())], environment=environment)
    return _launched_by(table["launcher"], job) if table.get("launcher") else built_in(job) if built_in else job


_BUILT_IN: dict[str, Category] = {
    "mpi": partial(_launched_by, ["mpiexec", "-n", _COUNT]),
    "openmp": _openmp,
    "self": lambda job: job,
}


@cache
def _plugins() -> list[tuple[str, Any]]:
    loaded = []
    for name, claims in sorted(discovery.installed(discovery.HOOKS).items()):
        for plugin in claims:
            try:
                loaded.append((f"{name!r} from {plugin.package}", discovery.site_hooks(plugin)))
            except Error as error:
                log().warning("%s Until then it is left out.", error)
    return loaded


def _hooks(name: str) -> Iterator[Callable[..., Any]]:
    for who, hooks in _plugins():
        if (hook := getattr(hooks, name)).get_hookimpls():
            yield partial(_guarded, who, hook)


def _guarded(who: str, hook: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    try:
        return hook(*arguments, **keywords)
    except Error:
        raise
    except Exception as error:
        raise NoSuccess(f"The site hook {who} raised {error!r}. Tell whoever installed it.") from error


class Site:
    def __init__(self, url: ServiceURL, defaults: Mapping[str, Any], categories: Mapping[str, Any]) -> None:
        self._url = url
        self._defaults = defaults
        self._adjusters = list(_hooks("anyjob_adjust"))
        self.observers = list(_hooks("anyjob_changed"))
        self.categories = dict(_BUILT_IN)
        for hook in _hooks("anyjob_categories"):
            for name, category in (hook(url=url) or {}).items():
                self.categories[name] = partial(_guarded, f"for the category {name!r}", category)
        for name, table in categories.items():
            self.categories[name] = partial(_defined, table, self.categories.get(name))

    def adjusted(self, descriptions: Sequence[JobDescription]) -> Sequence[JobDescription]:
        if self._defaults:
            distinct = {id(job): job for job in descriptions}
            filled = {same: presets.with_defaults(job, self._defaults) for same, job in distinct.items()}
            descriptions = [filled[id(job)] for job in descriptions]
        for adjust in self._adjusters:
            descriptions = [adjust(description=job, url=self._url) or job for job in descriptions]
        return descriptions

    def launched(self, job: JobDescription) -> JobDescription:
        """What really has to be started for a job of some category."""
        if job.category is None:
            return job
        if job.category not in self.categories:
            raise BadParameter(f"There is no category {job.category!r}. {suggest(job.category, self.categories)}")
        return self.categories[job.category](job).replace(category=None)
