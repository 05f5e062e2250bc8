"""What the command line says for itself, on standard error."""

import os
import shutil
import sys
import textwrap
import threading
from collections.abc import Sequence

import click

OUR_FAILURE = 125
"""As with `env` and `timeout`: the exit status when the fault is not the job's."""


def printable(text: str) -> str:
    """Names and back ends' messages must not steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(message: str) -> None:
    click.echo(f"anyjob: {printable(message)}", err=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    cells = [list(map(printable, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    indent = sum(widths[:-1]) + 2 * len(widths[:-1])
    room = max(shutil.get_terminal_size().columns - indent, 20) if sys.stdout.isatty() else widths[-1]
    for *first, last in cells:
        start = "".join(f"{cell:{width}}  " for cell, width in zip(first, widths, strict=False))
        click.echo((start + f"\n{' ' * indent}".join(textwrap.wrap(last, room))).rstrip())


class StatusLine:
    """One line that is rewritten in place, and gives way to the job's output. Only on a terminal."""

    def __init__(self) -> None:
        self._enabled = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._lock = threading.Lock()
        self._text = ""
        self._shown = False
        self._at_line_start = True
        if self._enabled:
            self._catch_warnings()

    def show(self, text: str) -> None:
        with self._lock:
            self._text = text
            self._clear()
            self._draw()

    def write(self, descriptor: int, data: bytes) -> None:
        with self._lock:
            self._clear()
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
            if os.isatty(descriptor):
                self._at_line_start = data.endswith(b"\n")
            self._draw()

    def close(self) -> None:
        with self._lock:
            self._clear()
            self._enabled = False

    def _catch_warnings(self) -> None:
        import logging  # Slow to import, and only a terminal needs this.

        line = self

        class AboveTheLine(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                line.write(2, f"anyjob: {printable(record.getMessage())}\n".encode())

        logging.getLogger("anyjob").addHandler(AboveTheLine())

    def _draw(self) -> None:
        if self._enabled and self._text and self._at_line_start:
            width = os.get_terminal_size(2).columns or 80
            click.echo(click.style(f"anyjob: {printable(self._text)}"[: width - 1], dim=True), nl=False, err=True)
            self._shown = True

    def _clear(self) -> None:
        if self._shown:
            click.echo("\r\x1b[K", nl=False, err=True)
            self._shown = False
