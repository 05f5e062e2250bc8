"""Which jobs have succeeded, of this runner's and of other runners', for those that wait on them."""

from anyjob_local.host.files import Follower, whereabouts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Gate:
    """Calls `decide` once: with True when all its predecessors have succeeded, or with False."""

    def __init__(self, tokens: "set[str]", decide: "Callable[[bool], None]") -> None:
        self.awaited = tokens
        self.decide: Callable[[bool], None] | None = decide


class Gates:
    def __init__(self, own: str) -> None:
        self._own = own
        self._results: dict[str, bool] = {}
        self._gates: dict[str, list[Gate]] = {}
        self._followers: dict[str, Follower] = {}
        self._foreign: dict[str, set[str]] = {}
        self._decided: list[tuple[Callable[[bool], None], bool]] = []

    @property
    def polling(self) -> bool:
        return bool(self._foreign)

    def add(self, after: "dict[str, list[str]]", decide: "Callable[[bool], None]") -> None:
        """`after` lists the predecessors' tokens by runner."""
        gate = Gate({token for tokens in after.values() for token in tokens}, decide)
        for runner, tokens in after.items():
            for token in tokens:
                if token in self._results:
                    self._tell(gate, token, self._results[token])
                else:
                    self._gates.setdefault(token, []).append(gate)
                    if runner != self._own:
                        self._foreign.setdefault(runner, set()).add(token)

    def ended(self, token: str, succeeded: bool) -> None:
        self._results[token] = succeeded
        for gate in self._gates.pop(token, ()):
            self._tell(gate, token, succeeded)

    def poll(self) -> None:
        for runner, tokens in list(self._foreign.items()):
            gone = whereabouts(runner) == "gone"  # Asked first: its last words may come in between.
            for event in self._followers.setdefault(runner, Follower(runner)).events():
                if event[0] == "state" and "finished" in event[3]:
                    for token in event[2]:
                        self.ended(token, event[1] == "EXITED" and event[3]["exit_code"] == 0)
                        tokens.discard(token)
            while gone and tokens:
                self.ended(tokens.pop(), False)
            if not tokens:
                del self._foreign[runner]

    def flush(self) -> None:
        """In a loop rather than by recursion, as a failure can run down a long chain."""
        while self._decided:
            decide, succeeded = self._decided.pop()
            decide(succeeded)

    def _tell(self, gate: Gate, token: str, succeeded: bool) -> None:
        gate.awaited.discard(token)
        if gate.decide and not (succeeded and gate.awaited):
            self._decided.append((gate.decide, succeeded))
            gate.decide = None
