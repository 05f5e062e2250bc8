"""From a service's word on an activity to a report."""

from anyjob import Error
from anyjob.adaptor import Absent, Observed, Report, Unreachable
from anyjob.kit import number
from anyjob_bes.factory import UNKNOWN_ACTIVITY, fault_in
from anyjob_soap import Element, local_name, text_of

_LIVE = ("Pending", "Running")
_SUBSTATES = {name.lower(): name for name in ("Queued", "StagingIn", "Executing", "StagingOut", "Suspended")}
# BES++ does not name itself, but each of its replies declares these.
_BESPP_PREFIXES = {
    "SOAP-ENV": "http://schemas.xmlsoap.org/soap/envelope/",
    "app": "http://schemas.ggf.org/jsdl/2006/07/jsdl-hpcpa",
}


def report(answer: Element | Error) -> Report:
    fault = fault_in(answer)
    if fault and fault.name in UNKNOWN_ACTIVITY:
        return Absent()
    if isinstance(answer, Error):
        return Unreachable(str(answer))
    if (status := answer.find("{*}ActivityStatus")) is None or not (state := status.get("state", "").strip()):
        return Unreachable(f"The service gave no status: {fault or 'and no reason'}.")
    # Most services name a sub-state by an empty element. ARC writes it into one.
    words = [text_of(each) or local_name(each) for each in status if local_name(each) not in ("ExitCode", "Fault")]
    known = [_SUBSTATES[key] for word in words if (key := word.replace("-", "").lower()) in _SUBSTATES]
    fields = {
        "state": state,
        "substate": known[-1] if known else " ".join(words),
        "exit_code": text_of(status, "ExitCode"),
        "server": "BES++" if _BESPP_PREFIXES.items() <= answer.nsmap.items() else "",
    }
    return Observed(known[-1] if known and state in _LIVE else state, fields, message=str(fault or ""))


def has_ended(status: Report) -> bool:
    return isinstance(status, Absent) or (isinstance(status, Observed) and status.fields["state"] not in _LIVE)


def concluded(seen: Observed, *, told_to_end: bool, trusted: bool) -> Observed:
    """Weighs the exit code. BES has none: UNICORE adds one to the status, and GridSAM has one to ask for."""
    code, server = number(seen.fields["exit_code"]), seen.fields["server"]
    bare = code is None and seen.fields["state"] == "Finished"
    unproven = bare and server and not trusted
    fields = {
        **seen.fields,
        "exit_code": "" if code is None else str(code),
        "cancel": "sent" if told_to_end else "",
        "success": "unproven" if unproven else "",
    }
    remark = f"{server or 'the service'} gave no exit code" if bare and not told_to_end else ""
    if remark and unproven:
        remark += ", and calls failed jobs Finished too. See the option trust_finished"
    given = {name: text for name, text in fields.items() if text}
    return seen._replace(exit_code=code, fields=given, message=seen.message or remark)
