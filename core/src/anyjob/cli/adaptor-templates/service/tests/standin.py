"""A stand-in for Acme's service, on loopback. It really runs the jobs, at once."""

import json
import os
import secrets
import signal
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Standin(ThreadingHTTPServer):
    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), Handler)
        self.path = f"/{secrets.token_hex()}"  # Keeps this machine's other users out.
        signal.signal(signal.SIGINT, signal.default_int_handler)  # Jobs would inherit its being ignored.
        self.directory, self.jobs, self.canceled = directory, {}, set()

    def submit(self, *jobs):
        return [self.start(**job) for job in jobs]

    def start(self, argv, environment):
        job_id = secrets.token_hex(4)
        with (
            open(self.directory / f"{job_id}.stdout", "w") as out,
            open(self.directory / f"{job_id}.stderr", "w") as err,
        ):
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            try:
                process = subprocess.Popen(
                    argv, cwd=self.directory, env=os.environ | environment, start_new_session=True, **streams
                )
            except OSError as error:
                return {"error": str(error)}
        self.jobs[job_id] = process
        return {"id": job_id}

    def status(self, *ids):
        return {job_id: self.facts(job_id) for job_id in ids if job_id in self.jobs}

    def facts(self, job_id):
        if (code := self.jobs[job_id].poll()) is None:
            return {"state": "running"}
        state = "canceled" if job_id in self.canceled else "ended"
        return {"state": state, "exit_code" if code >= 0 else "signal": abs(code)}

    def cancel(self, *ids):
        for job_id in ids:
            if self.jobs[job_id].poll() is None:
                self.canceled.add(job_id)
                os.killpg(self.jobs[job_id].pid, signal.SIGKILL)
                self.jobs[job_id].wait()

    def output(self, job_id, stream, offset):
        return (self.directory / f"{job_id}.{stream}").read_bytes()[offset:].hex()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        prefix, _, operation = self.path.rpartition("/")
        if prefix != self.server.path or operation not in ("submit", "status", "cancel", "output"):
            return self.send_error(404)
        reply = getattr(self.server, operation)(*json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(json.dumps(reply).encode())
