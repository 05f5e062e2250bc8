"""A stand-in for UNICORE/X behind a gateway, over TLS on loopback. It really runs the jobs, with no batch system.

It follows the makers' REST manual and these classes of their server: Jobs, Files, SiteFactories, AuthNHandler,
JobRunner, JobProcessor, BasicManager, Execution and TSIMessages. As there, actions take effect after their answers.
"""

import base64
import json
import re
import secrets
import ssl
import threading
import time
import uuid
from contextlib import suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from soap_standin import Process

ROOT = "/SITE/rest/core"
LIMITS = {"Runtime": "1-172800", "Nodes": "1-4", "TotalCPUs": "1-64", "CPUsPerNode": "1-16", "GPUsPerNode": "0-4"}
PARTITIONS = {"batch": LIMITS | {"MemoryPerNode": "1048576-68719476736"}, "short": LIMITS | {"Runtime": "1-600"}}
DELAY = 0.05
FIRST_MINUTE = 1
"""The seconds that the shortest time limit lasts here."""


class Job:
    def __init__(self, parent, description):
        self.id, self.description = str(uuid.uuid4()), description
        self.directory, self.process = parent / self.id, None
        self.properties = {"status": "READY", "statusMessage": "", "queue": "N/A", "batchSystemID": "N/A", "log": []}
        self.started, self.aborted, self.due = threading.Event(), threading.Event(), threading.Event()
        if description.get("haveClientStageIn") != "true":
            self.started.set()
        self.proceed(self.stage_in)

    def proceed(self, step):
        self.thread = threading.Thread(target=step)
        self.thread.start()

    def log(self, text):
        self.properties["log"].append(f"{time.ctime()}: {text}")

    def end(self, failure=None):
        self.properties.update(status="FAILED" if failure else "SUCCESSFUL", statusMessage=failure or "")

    def wait(self, condition):
        """False if the job is aborted first."""
        while not self.aborted.wait(DELAY):
            if condition():
                return True
        if self.process:
            self.process.kill()
        else:
            self.log("Could not abort action on BSS: Can't abort: no batch system ID.")
        self.end("Job aborted.")
        return False

    def stage_in(self):
        time.sleep(DELAY)
        self.directory.mkdir()
        self.properties["status"] = "STAGINGIN"
        for entry in self.description.get("Imports", ()):
            assert entry["From"].startswith("inline:")
            (self.directory / entry["To"]).write_bytes(entry["Data"].encode(errors="replace"))
        self.properties["status"] = "READY"
        if self.wait(self.started.is_set):
            self.run()

    def run(self):
        self.properties["status"] = "QUEUED"
        start = datetime.strptime(self.description.get("Not before", "2000-01-01T00:00:00Z"), "%Y-%m-%dT%H:%M:%S%z")
        self.due.wait(
            start.timestamp() - time.time()
        )  # Until then the server does nothing for the job, not even abort it.
        if not self.wait(lambda: True):
            return None
        resources = self.description.get("Resources", {})
        queue = resources.get("Queue", "batch")
        for name, value in resources.items():
            name = "MemoryPerNode" if name == "Memory" else name
            if name not in ("Queue", "Project", "Reservation", "QoS", "NodeConstraints", "Exclusive"):
                low, high = map(int, PARTITIONS.get(queue, {}).get(name, "1-0").split("-"))
                if not low <= int(value) <= high:
                    refusal = f"Could not submit job: Resource request <{name}={value}> is out of range."
                    return self.end(f"Processing failed: {refusal}")
        # The command is pasted in unquoted, and only a script that gets past it leaves an exit code.
        command = " ".join([self.description["Executable"], *self.description.get("Arguments", ())])
        record = self.directory / "UNICORE_SCRIPT_EXIT_CODE"
        script = f"PATH=$PATH:.\nrm -f {record.name}\n{command}\necho $? > {record.name}"
        streams = {name.lower(): self.description.get(name, name.lower()) for name in ("Stdout", "Stderr")}
        self.log(f"Command is: #TSI_SUBMIT\n#TSI_JOBNAME {self.description.get('Name')}\n{script}")
        minutes = int(resources.get("Runtime", 0)) // 60  # As the TSI does for Slurm and LSF.
        limit = FIRST_MINUTE if minutes == 1 else 60 * minutes
        self.process = Process(["bash", "-c", script], self.directory, **streams, limit=limit)
        self.properties.update(status="RUNNING", queue=queue, batchSystemID=str(secrets.randbelow(10**6)))
        if not self.wait(lambda: self.process.code is not None):
            return None
        if not record.exists():
            details = {"JobState": "TIMEOUT" if self.process.timed_out else "FAILED"}
            self.log(f"Detailed job information from batch system: {json.dumps(details)}")
            return self.end(
                "Failed: Job did not complete normally on BSS, please check standard error file and job log"
            )
        code = self.properties["exitCode"] = record.read_text().strip()
        return self.end(None if code == "0" else f"User application exited with non-zero exit code: <{code}>.")

    def act(self, action):
        ended = self.properties["status"] in ("SUCCESSFUL", "FAILED")
        if action == "start":
            self.started.set()
        elif action == "abort" and not ended:
            self.log("Got 'abort' request.")
            self.aborted.set()
        elif action == "restart" and ended:
            self.aborted.clear()
            self.log("RESTARTING job.")
            self.properties.update(status="QUEUED", batchSystemID="N/A")
            self.proceed(self.run)


class Standin(ThreadingHTTPServer):
    def __init__(self, directory, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.directory, self.jobs, self.sessions = directory, {}, set()
        self.password, self.token = f"pä:{secrets.token_hex()}", secrets.token_hex()
        self.url = f"unicore://localhost:{self.server_port}/SITE"
        self.links = f"https://localhost:{self.server_port}{ROOT}"
        self.partitions, self.role = PARTITIONS, "user"
        self.requests, self.logins, self.connections = [], 0, 0
        self.intercept = lambda method, path: None
        """May return a status and a body, to answer in the server's place."""
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def __exit__(self, *_):
        self.shutdown()
        for job in list(self.jobs.values()):
            job.aborted.set()
            job.due.set()
            job.thread.join()
        self.server_close()

    def answer(self, method, path, query, headers, body):
        if not path.startswith(ROOT):
            return 404, b""
        match method, path.removeprefix(ROOT).strip("/").split("/"):
            case "GET", [""]:
                return 200, {"client": {"role": {"selected": self.role}}, "_links": {"jobs": {"href": self.links}}}
            case "GET", ["factories"]:
                return 200, {"factories": [f"{self.links}/factories/default_target_system_factory"]}
            case "GET", ["factories", "default_target_system_factory"]:
                return 200, {"resources": self.partitions}
            case "GET", ["jobs"]:
                tags = set(re.split("[ +,]", query["tags"]))
                found = [job for job in list(self.jobs.values()) if tags <= set(job.description.get("Tags", ()))]
                return 200, {"jobs": [f"{self.links}/jobs/{job.id}" for job in found]}
            case "POST", ["jobs"]:
                job = Job(self.directory, json.loads(body))
                self.jobs[job.id] = job
                return 201, b"", {"Location": f"{self.links}/jobs/{job.id}"}
            case "GET", ["jobs", job] if job in self.jobs:
                return 200, dict(self.jobs[job].properties)
            case "POST", ["jobs", job, "actions", ("start" | "abort" | "restart") as action] if job in self.jobs:
                self.jobs[job].act(action)
                return 204, b""
            case _, ["storages", storage, "files", name] if storage.removesuffix("-uspace") in self.jobs:
                return self.file(method, self.jobs[storage.removesuffix("-uspace")].directory / name, headers, body)
        return 404, b""

    def file(self, method, path, headers, body):
        if method == "PUT":
            if headers["Content-Type"] == "application/json" or not path.parent.exists():
                return 500, {"errorMessage": f"Error uploading to '{path.name}'"}
            path.write_bytes(body)
            return 204, b""
        if not path.exists():
            return 404, b""
        if headers["Accept"] == "application/json":
            return 200, {"isDirectory": False, "size": path.stat().st_size}
        first, last = map(int, headers["Range"].removeprefix("bytes=").split("-"))
        if first > path.stat().st_size:
            return 500, {"errorMessage": "The real server never gets to an offset past the end."}
        with path.open("rb") as file:
            file.seek(first)
            return 206, file.read(last + 1 - first)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        with suppress(ssl.SSLError, ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def serve(self):
        server, url = self.server, urlsplit(self.path)
        body, query = self.rfile.read(int(self.headers["Content-Length"] or 0)), dict(parse_qsl(url.query))
        server.requests.append((self.command, url.path.removeprefix(ROOT), self.headers))
        session = self.headers["X-UNICORE-SecuritySession"]
        if session is None:
            server.logins += 1
            basic = base64.b64encode(f"me:{server.password}".encode()).decode()
            if self.headers["Authorization"] not in (f"Basic {basic}", f"Bearer {server.token}"):
                return self.reply(403, b"")
            server.sessions.add(session := secrets.token_hex())
        elif session not in server.sessions:
            return self.reply(432, b"")
        status, reply, *more = server.intercept(self.command, url.path.removeprefix(ROOT)) or server.answer(
            self.command, url.path, query, self.headers, body
        )
        if status == 200 and isinstance(reply, dict) and "fields" in query:
            reply = {name: value for name, value in reply.items() if name in query["fields"].split(",")}
        return self.reply(status, reply, ("X-UNICORE-SecuritySession", session), *dict(*more).items())

    do_GET = do_POST = do_PUT = serve

    def reply(self, status, body, *headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for header in ("Content-Length", len(data)), *headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)
