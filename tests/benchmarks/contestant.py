"""One way to run jobs: an interface of ours, a peer, or the bare commands."""

import subprocess


class Contestant:
    """A subclass has those of these methods that it can do, and works as a capable user of it would.

    `jobs` is whatever its own submitting method returned. Where a count is returned, it is checked.

        submit_each(works) -> jobs          a call for each, which returns that job's id
        submit_many(works) -> jobs          different jobs, in its quickest way
        submit_array(work, count) -> jobs
        status(jobs) -> count               asks the back end now, and counts those that are live
        list(jobs) -> count                 as a new client that knows no ids; it uses `jobs` only to count
        reattach(jobs) -> count             as a new client that knows only the ids, up to knowing their states
        cancel(jobs)                        until the back end has agreed
        run(works) -> jobs                  submits them, waits for their ends, and sees that they have succeeded
        output(jobs) -> bytes               reads all their standard output, and counts it
        stage(work)                         `run`, with the job's files copied in and out

    The bare commands are the back end's own, started from Python: one to submit each job or array, and as few as
    it allows for the rest. They wait by asking once a second, unless there is a command that blocks.
    """

    skips = ()
    """The names of further trials that it sits out."""
    borrowed = ()
    """Methods that it has only to get through a trial. They are not timed."""

    def __init__(self, site):
        """Imports and logs in, which is not timed."""
        self.site = site

    def discard(self, jobs):
        """An untimed cancel."""
        self.cancel(jobs)

    def close(self):
        pass


def printed(*command, stdin=None):
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def bytes_printed(*command):
    return len(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


class SharedDisk(Contestant):
    """Bare commands whose jobs see the client's files. A subclass may run them elsewhere."""

    printed = staticmethod(printed)
    bytes_printed = staticmethod(bytes_printed)

    def stage(self, work):
        self.copy_in(work)
        self.run([work])
        self.copy_out(work)

    def copy_in(self, work):
        printed("cp", "-R", work.stage_in, work.directory)

    def copy_out(self, work):
        printed("cp", "-R", f"{work.directory}/{work.stage_out}", ".")
