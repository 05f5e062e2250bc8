"""The five operations of a BES factory."""

from collections.abc import Callable, Sequence

from anyjob import AuthenticationFailed, Error
from anyjob.kit import batches
from anyjob_bes.references import Reference
from anyjob_soap import Element, Fault, Garbled, element, envelope, opened

BES = "http://schemas.ggf.org/bes/2006/08/bes-factory"
UNKNOWN_ACTIVITY = ("InvalidActivityIdentifierFault", "UnknownActivityIdentifierFault")
LONGEST_LIST = 100
_NO_LISTS = ("UnsupportedFeatureFault", "InvalidRequestMessageFault")
_BAD_LOGIN = ("FailedAuthentication", "InvalidSecurity", "InvalidSecurityToken", "UnsupportedSecurityToken")

Post = Callable[[str, str, str, bool], str]
"""From a URL, an action, a message and whether that may be repeated, to the reply."""


class Factory:
    def __init__(self, reference: Reference, post: Post, login: Callable[[], list[Element]]) -> None:
        self._reference = reference
        self._post = post
        self._login = login
        self._takes_lists = True

    def create(self, definition: Element) -> Reference:
        reply = self._call("CreateActivity", element(f"{{{BES}}}ActivityDocument", definition))
        return Reference.read(reply.find("{*}ActivityIdentifier"))

    def attributes(self) -> Element:
        if (found := self._call("GetFactoryAttributesDocument").find("{*}FactoryResourceAttributesDocument")) is None:
            raise Garbled("The service's answer holds no FactoryResourceAttributesDocument.")
        return found

    def activities(self) -> list[Reference]:
        """A service may list none of them."""
        return [Reference.read(node) for node in self.attributes().findall("{*}ActivityReference")]

    def statuses(self, activities: Sequence[Reference]) -> list[Element | Error]:
        return self._each("GetActivityStatuses", activities)

    def terminate(self, activities: Sequence[Reference]) -> list[Element | Error]:
        return self._each("TerminateActivities", activities)

    def documents(self, activities: Sequence[Reference]) -> list[Element | Error]:
        return self._each("GetActivityDocuments", activities)

    def _each(self, operation: str, activities: Sequence[Reference]) -> list[Element | Error]:
        """For each activity, its Response or why there is none. An outage ends the asking."""
        answers: list[Element | Error] = []
        try:
            for some in batches(activities, LONGEST_LIST):
                for answer in self._together(operation, some) or (self._alone(operation, each) for each in some):
                    answers.append(answer)
        except AuthenticationFailed:
            raise
        except Error as error:
            answers += [error] * (len(activities) - len(answers))
        return answers

    def _together(self, operation: str, activities: Sequence[Reference]) -> list[Element] | None:
        """None if they have to be asked about one by one. The HPC Basic Profile demands no more of a service."""
        if len(activities) == 1 or not self._takes_lists:
            return None
        try:
            responses = self._responses(operation, activities)
        except Fault as fault:
            if fault.name not in (*_NO_LISTS, *UNKNOWN_ACTIVITY):
                raise
            self._takes_lists = fault.name not in _NO_LISTS
            return None
        # BES++ answers for the first activity again and again.
        self._takes_lists = all(each.id in responses for each in activities)
        return [responses[each.id] for each in activities] if self._takes_lists else None

    def _alone(self, operation: str, activity: Reference) -> Element | Error:
        try:
            responses = self._responses(operation, [activity])
        except Fault as fault:
            return fault
        return responses.get(
            activity.id, Garbled(f"The service was asked about {activity.id}, and said nothing of it.")
        )

    def _responses(self, operation: str, activities: Sequence[Reference]) -> dict[str, Element]:
        reply = self._call(operation, *(each.as_element(f"{{{BES}}}ActivityIdentifier") for each in activities))
        return {Reference.read(each.find("{*}ActivityIdentifier")).id: each for each in reply.findall("{*}Response")}

    def _call(self, operation: str, *content: Element) -> Element:
        action, login = f"{BES}/BESFactoryPortType/{operation}", self._login()
        body = element(f"{{{BES}}}{operation}", *content, prefixes={"bes": BES})
        message = envelope(body, [*self._reference.headers(action), *login])
        reply = self._post(self._reference.address, action, message, operation.startswith("Get"))
        try:
            return opened(reply, f"{operation}Response")
        except Fault as fault:
            # BES++ calls a wrong password NotAuthorizedFault.
            if fault.code in _BAD_LOGIN or (login and fault.name == "NotAuthorizedFault"):
                advice = "Check the user and the password" if login else "It may want bes://user@host and a password"
                raise AuthenticationFailed(f"The service refused the login ({fault}). {advice}.") from None
            raise


def fault_in(answer: Element | Error) -> Fault | None:
    """Asked about one activity, a service may put its fault into the Response or send it instead."""
    if isinstance(answer, Error):
        return answer if isinstance(answer, Fault) else None
    node = next(answer.iter("{*}Fault"), None)
    return None if node is None else Fault.read(node)
