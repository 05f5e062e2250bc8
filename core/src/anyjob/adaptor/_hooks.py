"""The pluggy hooks. Each class holds those that one group of entry points may implement."""

import pluggy

from anyjob.adaptor._base import Adaptor
from anyjob.adaptor._transport import Transport

hookspec = pluggy.HookspecMarker("anyjob")
hookimpl = pluggy.HookimplMarker("anyjob")


class AdaptorHooks:
    """The group `anyjob.adaptors`; an entry point is named after its URL scheme."""

    @hookspec(firstresult=True)
    def anyjob_adaptor(self, scheme: str) -> type[Adaptor] | None:
        """The adaptor class for this scheme."""


class TransportHooks:
    """The group `anyjob.transports`; an entry point is named after what follows the + in a URL."""

    @hookspec(firstresult=True)
    def anyjob_transport(self, scheme: str) -> type[Transport] | None:
        """The transport class for this name."""
