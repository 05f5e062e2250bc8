"""Slurm on a login node, beside the bare commands. Neither peer works over SSH."""

import remote
from bench_slurm import Commands, parked
from races import BARE
from trials import Site, races

NAME = "Slurm over SSH"
TESTBED = ["sshd", "slurm"]


class RemoteCommands(remote.OverSsh, Commands):
    pass


SITE = Site(lambda: f"slurm+ssh://{remote.HOST}", {BARE: RemoteCommands}, parked, runs=200, options=remote.options)
ROWS = races(SITE)
