"""A stand-in for Acme's `acmectl`. It really runs the jobs, at once, and keeps a directory for each."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

JOBS = Path(os.environ["ACME_STANDIN"])


def save(job, **facts):
    (job / "draft").write_text(json.dumps(facts))
    (job / "draft").replace(job / "facts")


def submit(*options):
    facts = dict(option.removeprefix("--").split("=", 1) for option in options) | {"id": str(time.time_ns())}
    (job := JOBS / facts["id"]).mkdir()
    (job / "script").write_bytes(sys.stdin.buffer.read())
    save(job, **facts, state="waiting")
    print(facts["id"], flush=True)
    if os.fork():
        return
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Jobs would inherit its being ignored.
    for stream in 0, 1, 2:
        os.dup2(os.open(facts["log"], os.O_RDWR | os.O_CREAT | os.O_APPEND), stream)
    variables = {**os.environ, "ACME_JOB_ID": facts["id"]}
    process = subprocess.Popen(["bash", job / "script"], env=variables, start_new_session=True)
    save(job, **facts, state="running", pid=process.pid)
    while not (job / "canceled").exists():
        with suppress(subprocess.TimeoutExpired):
            code = process.wait(0.05)
            save(job, **facts, state="ended", **{"exit_code" if code >= 0 else "signal": abs(code)})
            return
    os.killpg(process.pid, signal.SIGKILL)
    save(job, **facts, state="canceled")


def listing():
    print(json.dumps([json.loads(path.read_text()) for path in JOBS.glob("*/facts")]))


def cancel(*ids):
    for job_id in ids:
        (JOBS / job_id / "canceled").touch()


def send(name, *ids):
    for job_id in ids:
        with suppress(KeyError, ProcessLookupError):
            os.killpg(json.loads((JOBS / job_id / "facts").read_text())["pid"], signal.Signals[f"SIG{name}"])


{"submit": submit, "list": listing, "cancel": cancel, "signal": send}[sys.argv[1]](*sys.argv[2:])
