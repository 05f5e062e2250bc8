"""Plain processes on this machine, beside PSI/J, submitit and the bare commands."""

import peers
from trials import Site, races

NAME = "local"
TESTBED = []


def parked(work):
    return work._replace(command=["/bin/sh", "-c", "exec sleep 600", *work.command], megabytes=None)


ROWS = races(Site(lambda: "local://", {"PSI/J": peers.PsiJ}, parked))
