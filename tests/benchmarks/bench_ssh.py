"""Plain processes on another machine, beside the bare commands. Neither peer works over SSH."""

import remote
from bench_local import Commands, parked
from races import BARE
from trials import Site, races

NAME = "ssh"
TESTBED = ["sshd"]


class RemoteCommands(remote.OverSsh, Commands):
    pass


ROWS = races(Site(lambda: f"ssh://{remote.HOST}", {BARE: RemoteCommands}, parked, options=remote.options))
