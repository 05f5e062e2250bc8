"""Requests and replies over the standard streams of one long-lived POSIX shell."""

import os
import re
import select
import subprocess
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from anyjob.adaptor import Command, Result

T = TypeVar("T")
_SLACK = 5.0
"""Beyond a command's own deadline. After that the connection counts as dead."""
_open_shells: "weakref.WeakSet[Shell]" = weakref.WeakSet()


def quote(text: bytes) -> bytes:
    return b"'" + text.replace(b"'", b"'\\''") + b"'"


def shell_text(command: Command) -> bytes:
    steps = [
        b"unset " + quote(os.fsencode(name)) if value is None else b"export " + quote(os.fsencode(f"{name}={value}"))
        for name, value in command.environment.items()
    ]
    if command.inline:
        _, _, script, _, *arguments = map(os.fsencode, command.argv)
        steps += [b" ".join([b"set --", *map(quote, arguments)]), b"eval " + quote(script)]
    else:
        words = b" ".join(quote(os.fsencode(word)) for word in command.argv)
        # `timeout`, where there is one, ends a hung command without the cost of a new login.
        steps.append(b"exec ${anyjob_timeout:+$anyjob_timeout %d} %s" % (command.timeout + 1, words))
    text = b"(" + b"; ".join(steps) + b")"
    # A built-in, so that the input shows in no process's arguments.
    return b"${anyjob_print:-printf %s} " + quote(command.stdin) + b" | " + text if command.stdin else text


class Shell:
    def __init__(self, argv: Sequence[str], *, may_prompt: bool = False) -> None:
        pipe = subprocess.PIPE
        # Ctrl-C is for the client, which may need the connection to cancel its jobs.
        ignoring = ["/bin/sh", "-c", 'trap "" INT; exec "$@"', "sh", *argv]
        # BatchMode does not reach a jump host's ssh. Without a terminal, that cannot prompt either.
        silent = {} if may_prompt else {"SSH_ASKPASS_REQUIRE": "never"}
        self._process = subprocess.Popen(
            ignoring,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            bufsize=0,
            env=os.environ | silent,
            start_new_session=not may_prompt,
        )
        self._pipes = [p for p in (self._process.stdin, self._process.stdout, self._process.stderr) if p]
        self._input, output, errors = (pipe.fileno() for pipe in self._pipes)
        os.set_blocking(self._input, False)
        self._unsent = memoryview(b"")
        self._stdout, self._stderr = bytearray(), bytearray()
        self._searched = 0
        """So far into `_stdout`, no reply ends. A long one would be gone through again for each chunk."""
        self._receiving = {output: self._stdout, errors: self._stderr}
        _open_shells.add(self)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def last_words(self) -> str:
        return re.sub("[0-9a-f]{24}", "", self._stderr.decode(errors="replace")).strip()

    def exchange(self, requests: Sequence[tuple[bytes, float]]) -> list[Result]:
        """Pipelines (shell text, timeout) pairs. Ends early, and closes the shell, if replies stop coming."""
        mark = os.urandom(12).hex().encode()
        framed = [_request(b"{ %s; } </dev/null" % text, mark) for text, _ in requests]
        self._unsent = memoryview(b"".join([self._unsent, *framed]))
        results: list[Result] = []
        try:
            for _, timeout in requests:
                if (result := self._await(lambda: self._take(mark), timeout)) is None:
                    break
                results.append(result)
        finally:
            if len(results) < len(requests):
                self.close(gently=False)
        return results

    def feed(self, text: bytes, data: bytes, timeout: float) -> Result | None:
        """Runs shell text with raw bytes as its input. Closes the shell if no reply comes.

        The bytes share a stream with the requests, and the shell must never take them for one. So they are sent only
        once it has read this request, which ends by skipping to the mark, in case `head` has left any.
        """
        mark = os.urandom(12).hex().encode()
        skip = b'until [ "$anyjob_line" = %s ]; do read -r anyjob_line || exit; done;' % mark
        reader = b"(head -c %d | (%s; anyjob_status=$?; cat >/dev/null; exit $anyjob_status))" % (len(data), text)
        request = _request(reader, mark, then=skip)
        self._unsent = memoryview(b"".join([self._unsent, request]))
        result = None
        try:
            if self._await(lambda: mark in self._stdout or None, timeout):
                self._unsent = memoryview(data)
                result = self._await(lambda: self._take(mark), timeout)
        finally:
            if result is None:
                self.close(gently=False)
        # bash's `read` takes a line's end that follows half a character for the rest of it.
        self._unsent = memoryview(b"\n" * 8 + mark + b"\n")
        return result

    def _await(self, arrived: Callable[[], T | None], timeout: float) -> T | None:
        deadline = time.monotonic() + timeout + _SLACK
        while (answer := arrived()) is None:
            if time.monotonic() > deadline or not self._move_bytes():
                break
        return answer

    def _move_bytes(self) -> bool:
        """Both ways, as with both pipes full each side would wait for the other. False once no more can come."""
        poll = select.poll()
        for descriptor in self._receiving:
            poll.register(descriptor, select.POLLIN)
        if self._unsent:
            poll.register(self._input, select.POLLOUT)
        ready = poll.poll(1000)
        for descriptor, _ in ready:
            if descriptor == self._input:
                try:
                    self._unsent = self._unsent[os.write(descriptor, self._unsent) :]
                except BrokenPipeError:
                    self._unsent = memoryview(b"")
            elif chunk := os.read(descriptor, 1 << 16):
                self._receiving[descriptor] += chunk
            else:
                del self._receiving[descriptor]
        # A ControlPersist master can hold the pipes open.
        return bool(self._receiving) and (bool(ready) or self.alive)

    def _take(self, mark: bytes) -> Result | None:
        errors = _between(self._stderr, mark)
        if errors is None:
            return None
        output = _between(self._stdout, mark, self._searched)
        if output is None:
            self._searched = len(self._stdout) - len(mark)
        if output is None or len(self._stdout) < (end := output.stop + len(mark) + 3):
            return None
        self._searched = 0
        status = int(self._stdout[end - 3 : end])
        stdout, stderr = bytes(memoryview(self._stdout)[output]), bytes(self._stderr[errors])
        del self._stdout[:end], self._stderr[: errors.stop + len(mark)]
        # 124 is `timeout`'s. A signal adds 128, or 256 in ksh, and some ordinary exit codes lie just above TERM's.
        return Result(None if status == 124 or 128 < status <= 143 or status > 255 else status, stdout, stderr)

    def close(self, *, gently: bool = True) -> None:
        self.release()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1 if gently else 0)
        self._process.terminate()
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def release(self) -> None:
        for pipe in self._pipes:
            pipe.close()


def _request(text: bytes, mark: bytes, then: bytes = b"") -> bytes:
    """One compound command, so that a request which is cut off half way does not run at all.

    The mark comes before the output too, which drops banners and whatever a background process wrote.
    """
    before, after = b"printf %s; printf %s >&2" % (mark, mark), b"printf %s%%03d $?; printf %s >&2" % (mark, mark)
    return b"{ %s; %s; %s; %s }\n" % (before, text, after, then)


def _between(received: bytearray, mark: bytes, searched: int = 0) -> slice | None:
    start = received.find(mark)
    stop = received.find(mark, max(start + len(mark), searched)) if start >= 0 else -1
    return slice(start + len(mark), stop) if stop >= 0 else None


def _release_in_child() -> None:
    """A forked child that kept the pipes would keep the parent's connection open."""
    for shell in list(_open_shells):
        shell.release()
        shell._process.returncode = 0


os.register_at_fork(after_in_child=_release_in_child)
