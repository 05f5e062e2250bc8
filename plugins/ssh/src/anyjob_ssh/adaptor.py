"""ssh:// is the local adaptor on the SSH transport."""

from anyjob_local import LocalAdaptor


class SSHAdaptor(LocalAdaptor):
    """Plain processes on another machine."""

    contract = 1
    tested_against = "a real OpenSSH 9.2, with bash, tcsh, zsh and fish logins"
    default_transport = "ssh"
    takes_transport = False
