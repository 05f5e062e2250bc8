"""The bare way to reach another machine: an `ssh` for each command, over one ControlMaster."""

import os
import shlex
import subprocess
from contextlib import contextmanager

from contestant import bytes_printed, printed

HOST = "testbed"


def options():
    """For `anyjob.Service`. The spool goes with the contestant's directory, not into the login's home."""
    return {"ssh_config": os.environ["TESTBED_SSH_CONFIG"], "spool": os.path.abspath("spool")}


class OverSsh:
    """Goes before a `SharedDisk` that runs its commands through `self.printed` and `self.bytes_printed`."""

    def __init__(self, site):
        super().__init__(site)
        self.shared = "master"
        subprocess.run(self.ssh("-MNf", HOST), check=True)

    def ssh(self, *words):
        return ["ssh", "-F", os.environ["TESTBED_SSH_CONFIG"], f"-oControlPath={self.shared}", *words]

    def printed(self, *command, stdin=""):
        return printed(*self.ssh(HOST, shlex.join(command)), stdin=stdin)

    def bytes_printed(self, *command):
        return bytes_printed(*self.ssh("-n", HOST, shlex.join(command)))

    @contextmanager
    def new_client(self):
        """It has to log in, as ours does."""
        self.shared = "none"
        yield
        self.shared = "master"

    def list(self, jobs):
        with self.new_client():
            return super().list(jobs)

    def reattach(self, jobs):
        with self.new_client():
            return super().reattach(jobs)

    def copy_in(self, work):
        unpack = self.ssh(HOST, shlex.join(["tar", "-x", "-C", work.directory]))
        printed("sh", "-c", f"tar -c {work.stage_in} | {shlex.join(unpack)}")

    def copy_out(self, work):
        pack = self.ssh("-n", HOST, shlex.join(["tar", "-c", "-C", work.directory, work.stage_out]))
        printed("sh", "-c", f"{shlex.join(pack)} | tar -x")

    def close(self):
        super().close()
        subprocess.run(self.ssh("-qO", "exit", HOST), check=True)
