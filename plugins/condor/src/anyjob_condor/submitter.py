"""Submits packs, each exactly once.

HTCondor fetches a job's script from the spool each time that it starts the job. So taking the script away settles
any doubt: either the job has left a trace by then, or it can never run.
"""

import re
from collections.abc import Mapping, Sequence

from anyjob import BadParameter, Error, SubmissionInDoubt, TryLater
from anyjob.adaptor import Accepted, Answer, Observed, Rejected, Request, Result
from anyjob.kit import ArrayShape, Pack, in_turn, plan, unaccepted
from anyjob_condor import ads, keeper, sandbox, spool
from anyjob_condor.access_point import AccessPoint
from anyjob_condor.events import Logs
from anyjob_condor.pool import Pool
from anyjob_condor.script import job_script, passed_on
from anyjob_condor.submit_file import commands_for, queue

LARGEST_CLUSTER = 5000
_QUEUED = Observed("Idle")
_HELD = Observed("Held", {"hold_code": "15", "by": "owner"})


class Submitter:
    def __init__(self, access: AccessPoint, pool: Pool, logs: Logs) -> None:
        self._access = access
        self._pool = pool
        self._logs = logs
        self._proofread: set[object] = set()

    def submit(self, requests: Sequence[Request]) -> list[Answer]:
        packs = self._packs(requests)
        answers: dict[str, Answer] = {}
        for pack, reply in zip(packs, in_turn(packs, self._send), strict=True):
            tokens = [request.token for request in pack.requests]
            answers |= dict.fromkeys(tokens, unaccepted(reply)) if isinstance(reply, Error) else reply
        return [answers[request.token] for request in requests]

    def find(self, requests: Sequence[Request]) -> list[Answer]:
        answers: dict[str, Answer] = {}
        for pack in self._packs(requests):
            if not (found := self._traces(pack)):
                spool.revoke(pack, self._access)
                found = self._traces(pack)
            if found:
                spool.restore(pack, self._access)
            answers |= self._accepted(pack, found)
        never = Rejected(TryLater("The job did not reach HTCondor."))
        return [answers.get(request.token, never) for request in requests]

    def render(self, request: Request) -> str:
        """The inherited variables are left out, as people paste this."""
        pack = Pack([request], self._access.client_directory(request), None)
        submit_file = commands_for(pack, self._pool, self._access.states()) + queue(self._rows(pack)[0].values())
        script = job_script(pack, self._access, "", shared=bool(self._pool.domain))
        return f"{submit_file}\n# {spool.script_path(pack.handle)}:\n{script}"

    def _packs(self, requests: Sequence[Request]) -> list[Pack]:
        directory = self._access.client_directory(requests[0])
        self._access.prepare(directory)
        return list(plan(requests, directory, ArrayShape(LARGEST_CLUSTER)))

    def _rows(self, pack: Pack) -> tuple[dict[str, str], str]:
        """Each job's row in the queue statement, by token, and any script that makes the links which they name."""
        places, linking = (["."] * len(pack.requests), "") if self._pool.domain else sandbox.linking(pack, self._access)
        return {request.token: f"{n} {request.token} {places[n]}" for n, request in enumerate(pack.requests)}, linking

    def _send(self, pack: Pack) -> dict[str, Answer]:
        commands = commands_for(pack, self._pool, self._access.states())
        script = job_script(pack, self._access, passed_on(self._access), shared=bool(self._pool.domain))
        rows, linking = self._rows(pack)
        troubles = self._access.troubles(linking) if linking else {}
        refused: dict[str, Answer] = {token: Rejected(BadParameter(f"{why}.")) for token, why in troubles.items()}
        if not (rows := {token: row for token, row in rows.items() if token not in refused}):
            return refused
        self._access.write(spool.script_path(pack.handle), script)
        keeper.note_predecessors(pack, self._access)
        self._check_native(pack, commands + queue([next(iter(rows.values()))]))
        result = self._access.condor_submit(commands + queue(rows.values()), "-terse")
        if not (printed := re.search(rf"^([0-9]+)\.0 - \1\.{len(rows) - 1}$", result.text, re.MULTILINE)):
            raise self._failure(pack, result)
        return refused | self._accepted(pack, {token: f"{printed[1]}.{proc}" for proc, token in enumerate(rows)})

    def _check_native(self, pack: Pack, submit_file: str) -> None:
        """A misspelt command is only a warning, and comes when the job has been submitted."""
        native = pack.description.native.get("condor", {})
        commands = {name.lower() for name in native if name.isidentifier()}
        if commands and native not in self._proofread:
            result = self._access.condor_submit(submit_file, "-dry-run", "/dev/null")
            warnings = (result.stderr + result.stdout).decode(errors="replace")
            if unused := commands.intersection(re.findall(r"the line '(\w+) = .* was unused", warnings)):
                raise BadParameter(f"native: condor_submit has no use for {min(unused)} here. Is it a typo?")
            if result.status != 0:
                raise self._access.refusal(result)
            self._proofread.add(native)

    def _failure(self, pack: Pack, result: Result) -> Error:
        """No list of condor_submit's messages is complete, so do not rely on having read this one right."""
        if result.status in (0, None):
            return SubmissionInDoubt(result.complaint)
        try:
            spool.revoke(pack, self._access)
            if self._logged(pack):
                return SubmissionInDoubt(result.complaint)
            spool.discard(pack, self._access)
        except Error as trouble:
            return SubmissionInDoubt(f"{result.complaint} {trouble}")
        return self._access.refusal(result)

    def _traces(self, pack: Pack) -> dict[str, str]:
        """The log is read last, so that a job which ends in between is not missed."""
        query = "condor_q", "-constraint", f'AnyjobPack == "{pack.name}"'
        listed = self._access.ads(*query, attributes="ClusterId ProcId AnyjobToken")
        return {ads.text(ad, "AnyjobToken"): ads.native_id(ad) for ad in listed} | self._logged(pack)

    def _logged(self, pack: Pack) -> dict[str, str]:
        log = self._logs.at(pack.directory)
        log.look()
        return {r.token: ads.native_id(log.ads[r.token]) for r in pack.requests if r.token in log.ads}

    def _accepted(self, pack: Pack, native_ids: Mapping[str, str]) -> dict[str, Answer]:
        self._logs.watch_tokens(pack.directory, native_ids)
        first, handle = _HELD if pack.description.hold else _QUEUED, pack.handle
        return {token: Accepted(native_id, handle, first) for token, native_id in native_ids.items()}
