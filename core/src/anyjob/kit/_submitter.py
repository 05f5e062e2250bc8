"""Submits packs to a batch scheduler, each exactly once.

A job runs only if it gets its pack's claim. So taking the claim ourselves settles any doubt:
either the job can never run, or the claim tells its id.
"""

import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from anyjob._model.errors import Error, QueueFull, SubmissionInDoubt, TryLater
from anyjob.adaptor import Accepted, After, Answer, Command, JobRef, Request, Result
from anyjob.kit._calls import is_outage, unaccepted
from anyjob.kit._chains import Slots
from anyjob.kit._packs import Pack, is_marked
from anyjob.kit._scheduler import Scheduler
from anyjob.kit._script import batch_script, exports

_VOID = "void"
_CLAIM = 'ln -s "$1" "$2" 2>/dev/null; exec readlink "$2"'
_PIPELINE = 32
_STRAGGLER = 3.0
"""A controller that has stalled can say "no such job" of one that it lists a moment later."""


class Submitter:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._unseen_since: dict[str, float] = {}

    def submit(self, requests: Sequence[Request]) -> list[Answer]:
        packs = self._plan(requests)
        return self._answers(requests, packs, self._send_all(packs, requests[0].submission.slot_limit))

    def find(self, requests: Sequence[Request]) -> list[Answer]:
        packs = self._plan(requests)
        marks = {row.mark: row.native_id for row in self._scheduler.query(None) if requests[0].client in row.mark}
        results: list[str | Error] = []
        never = TryLater("The job did not reach the scheduler in time.")
        for pack in packs:
            if listed := next((job for mark, job in marks.items() if is_marked(mark, pack.handle)), None):
                # It may have been revoked already, by a client that died before it could say so.
                results.append(self._claim(pack, self._scheduler.split_id(listed)[0], never))
            elif self._may_turn_up(pack):
                results.append(SubmissionInDoubt("the submit command gave no answer, and no such job is listed yet"))
            else:
                results.append(self._claim(pack, _VOID, never))
        return self._answers(requests, packs, results)

    def render(self, request: Request) -> str:
        (pack,) = self._packs([request], self._scheduler.client_directory(request))
        command, script = shlex.join(self._scheduler.submit_command(pack)), self._script(pack)
        if self._scheduler.spools_scripts:  # Without the submitter's variables, which may be secret.
            return f"cat >{shlex.quote(pack.script)} <<'ANYJOB_SCRIPT'\n{script}ANYJOB_SCRIPT\n{command}\n"
        return f"{command} <<'ANYJOB_SCRIPT'\n{script}ANYJOB_SCRIPT\n"

    def _may_turn_up(self, pack: Pack) -> bool:
        """A job that has come and gone has taken its claim."""
        recent = time.monotonic() - self._unseen_since.setdefault(pack.name, time.monotonic()) < _STRAGGLER
        return recent and self._scheduler.transport.run([Command.shell('[ -L "$1" ]', pack.claim)])[0].status != 0

    def _script(self, pack: Pack) -> str:
        scheduler = self._scheduler
        directory = partial(scheduler.working_directory, pack.requests[0])
        script = batch_script(pack, scheduler.variables_for(pack), directory, scheduler.context.pace.absence)
        return scheduler.adapt_script(script)

    def _plan(self, requests: Sequence[Request]) -> list[Pack]:
        directory = self._scheduler.client_directory(requests[0])
        self._scheduler.prepare(directory, f"{directory}/inbox")
        return self._packs(requests, directory)

    def _packs(self, requests: Sequence[Request], directory: str) -> list[Pack]:
        packs = self._scheduler.packs(requests, directory)
        return [pack._replace(after=self._predecessors(pack.requests[0].after)) for pack in packs]

    def _predecessors(self, after: After) -> list[str]:
        def name(job: JobRef) -> str:
            whole = job.request is not None and job.request.submission.id in after.whole
            return self._scheduler.split_id(job.native_id)[0] if whole else job.native_id

        return list(dict.fromkeys(map(name, after.jobs)))

    def _send_all(self, packs: Sequence[Pack], limit: int | None) -> list[str | Error]:
        """Pipelines ever more commands, and stops at an outage or a cap, which the rest would meet too."""
        first = packs[0].requests[0].submission
        earlier = [self._scheduler.split_id(job)[0] for job in first.earlier]
        slots = Slots(limit, earlier, sum(len(pack.requests) for pack in packs)) if limit else None
        results: list[str | Error] = []
        while some := packs[len(results) : len(results) + (1 if slots else min(len(results) + 1, _PIPELINE))]:
            if slots:
                some = [some[0]._replace(slot_limit=limit, follows=slots.follows(array=bool(some[0].slots)))]
            try:
                results += self._send(some)
            except Error as error:
                results += [error] * len(some)
            if slots and isinstance(results[-1], str):
                slots.take(results[-1], array=bool(some[0].slots))
            if isinstance(last := results[-1], Error) and is_outage(last):
                unsent = TryLater(str(last)) if isinstance(last, SubmissionInDoubt) else last
                return results + [unsent] * (len(packs) - len(results))
        return results

    def _send(self, packs: Sequence[Pack]) -> list[str | Error]:
        scheduler = self._scheduler
        commands: dict[str, Command] = {}
        results: dict[str, str | Error] = {}
        for pack in packs:
            try:
                commands[pack.name] = self._command(pack)
            except Error as error:
                results[pack.name] = error
        sent = [pack for pack in packs if pack.name in commands]
        for pack, result in zip(sent, scheduler.transport.run(list(commands.values())), strict=True):
            results[pack.name] = self._outcome(pack, result)
        refused = [pack for pack in sent if not isinstance(results[pack.name], str | SubmissionInDoubt)]
        if refused and scheduler.spools_scripts:
            with suppress(Error):
                scheduler.transport.remove(refused[0].directory, [pack.script for pack in refused])
        return [results[pack.name] for pack in packs]

    def _command(self, pack: Pack) -> Command:
        scheduler = self._scheduler
        argv, script = scheduler.submit_command(pack), self._script(pack)
        if scheduler.spools_scripts:
            left_out = scheduler.not_inherited()
            variables = {name: text for name, text in scheduler.transport.environment().items() if name not in left_out}
            script = script.replace("\n", f"\n{exports(variables)}", 1)
            scheduler.transport.append(pack.script, script.encode(errors="surrogateescape"))
            script = ""
        return scheduler.command(argv, script.encode(errors="surrogateescape"))

    def _outcome(self, pack: Pack, result: Result) -> str | Error:
        try:
            native_id = self._scheduler.parse_submit(self._scheduler.found(result))
        except Error as error:
            # Some submit commands wait for room until they are killed, and say so first.
            if isinstance(error, SubmissionInDoubt) or (result.status is None and not isinstance(error, QueueFull)):
                return SubmissionInDoubt(result.complaint)
            if isinstance(error, QueueFull) and result.status is not None:
                return error
            # No list of a scheduler's messages is complete, so do not rely on having read this one right.
            return self._claim(pack, _VOID, error)
        return SubmissionInDoubt(result.complaint) if result.status is None else native_id

    def _claim(self, pack: Pack, owner: str, error: Error) -> str | Error:
        """Give the claim to `owner` unless it is taken. Returns the id that has it, or `error` if it is void."""
        try:
            (result,) = self._scheduler.transport.run([Command.shell(_CLAIM, owner, pack.claim)])
        except Error as trouble:
            return SubmissionInDoubt(f"{error} {trouble}")
        if result.status != 0:
            return SubmissionInDoubt(f"{error} Its claim cannot be read: {result.complaint}")
        return error if result.text.strip() == _VOID else result.text.strip().replace(" ", "")

    def _answers(
        self, requests: Sequence[Request], packs: Sequence[Pack], results: Sequence[str | Error]
    ) -> list[Answer]:
        scheduler = self._scheduler
        answers: dict[str, Answer] = {}
        for pack, result in zip(packs, results, strict=True):
            tokens = [request.token for request in pack.requests]
            if isinstance(result, Error):
                answers.update(dict.fromkeys(tokens, unaccepted(result)))
            else:
                ids = [scheduler.task_id(result, slot) for slot in pack.slots] if pack.slots else [result]
                handle, queued = pack.handle, scheduler.held if pack.description.hold else scheduler.queued
                answers.update(zip(tokens, [Accepted(native_id, handle, queued) for native_id in ids], strict=True))
        return [answers[request.token] for request in requests]
