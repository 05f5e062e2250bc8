"""The GridSite delegation interface. The jobs of a role share a delegation, so renewing it prolongs them all."""

from datetime import datetime
from hashlib import sha256
from logging import getLogger

from anyjob import NoSuccess, TryLater
from anyjob.kit import moment
from anyjob_cream.handles import owner_of
from anyjob_cream.messages import Post, denial
from anyjob_soap import Element, Fault, Garbled, element, envelope, opened, text_of
from anyjob_x509 import Credentials

_NAMESPACE = "http://www.gridsite.org/namespaces/delegation-2"


class DelegationService:
    def __init__(self, url: str, post: Post, credentials: Credentials, name: str | None) -> None:
        self._url = url
        self._post = post
        self._credentials = credentials
        self._given_name = name
        self._name = self._owner = ""
        self._expires: datetime | None = None
        """None if the service has no such delegation, as far as we know."""
        self._warned_of: datetime | None = None

    def look_up(self) -> None:
        """The service does not keep the roles of one account apart, so each gets a name of its own."""
        proxy = self._credentials.proxy()
        suffix = f"_{sha256(proxy.role.encode()).hexdigest()[:16]}" if proxy.role else ""
        self._name = self._given_name or f"anyjob{suffix}"
        try:
            self._expires = moment(text_of(self._call("getTerminationTime"), "getTerminationTimeReturn"))
        except Fault:
            self._expires = None  # The interface has one fault for everything.
        else:
            if self._expires is None:
                raise Garbled(f"{self._url} did not say when the delegation ends.")
        self._owner = owner_of(proxy)

    def note_loss(self) -> None:
        self._expires = None

    def keep_fresh(self) -> None:
        """A renewal that fails is tried again at the next call, and must not keep jobs from being followed."""
        if not self._owner:  # Nothing has been looked up, as nobody has logged in.
            return
        try:
            self._follow_proxy()
            if self._expires:
                self.provide()
        except (NoSuccess, TryLater) as error:
            if self._warned_of != self._expires:
                getLogger("anyjob").warning("The jobs' proxy still ends at %s: %s", self._expires, error)
            self._warned_of = self._expires

    def provide(self) -> str:
        """The name of the delegation, which is made or renewed unless the one that is there will do."""
        self._follow_proxy()
        proxy = self._credentials.proxy()
        if self._expires is None or proxy.should_renew(self._expires):
            try:
                delegated = proxy.delegate(self._request())
                self._call("putProxy", element("proxy", delegated.pem))
            except Fault as fault:
                words = str(fault).rstrip(".!")
                raise NoSuccess(f"{self._url} did not take the proxy {proxy.path}: {words}.") from None
            self._expires = delegated.expires
        return self._name

    def _follow_proxy(self) -> None:
        """The file may have come to hold a proxy of another name or role."""
        if self._owner != owner_of(self._credentials.proxy()):
            self.look_up()

    def _request(self) -> str:
        # CREAM refuses the first for a name that it has, and the second for one that it lacks.
        # Another client, or the service's own clean-up, may have changed which that is.
        usual, other = ("renewProxyReq", "getProxyReq") if self._expires else ("getProxyReq", "renewProxyReq")
        try:
            return text_of(self._call(usual), f"{usual}Return")
        except Fault:
            return text_of(self._call(other), f"{other}Return")

    def _call(self, operation: str, *more: Element) -> Element:
        request = element(f"{{{_NAMESPACE}}}{operation}", element("delegationID", self._name), *more)
        try:
            return opened(self._post(self._url, "", envelope(request)), f"{operation}Response")
        except Fault as fault:
            raise denial(fault) or fault from None
