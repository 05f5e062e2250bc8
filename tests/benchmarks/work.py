"""The jobs that contestants are given, in nobody's terms."""

import random
import string
from datetime import datetime
from typing import NamedTuple

_LETTERS = string.ascii_letters + string.digits + "-_./:,+"


class Work(NamedTuple):
    command: list[str]
    environment: dict[str, str] = {}  # noqa: RUF012
    minutes: int | None = None
    megabytes: int | None = None
    hold: bool = False
    start_time: datetime | None = None
    stage_in: str | None = None
    """A file or directory here, to be copied into `directory` first."""
    stage_out: str | None = None
    """A file or directory that the job leaves in `directory`, to be copied here."""
    directory: str | None = None
    """An empty one on the target. None where each job gets a sandbox."""


def mixed(count):
    """Six kinds of resources, in no order. One job in ten has 10 kB of arguments, and one in ten 200 variables."""
    draw = random.Random(count)

    def words(count):
        return ["".join(draw.choices(_LETTERS, k=draw.randint(1, 99))) for _ in range(count)]

    def size():
        return 200 if draw.random() < 0.1 else draw.randint(0, 5)

    return [
        Work(
            ["/bin/true", str(number), *words(size())],
            {f"SETTING_{n}": word for n, word in enumerate(words(size()))},
            minutes=draw.choice([2, 5, 10]),
            megabytes=draw.choice([100, 250]),
        )
        for number in range(count)
    ]


def printing(sizes):
    """Jobs that each write so many bytes of text. It has no line break, which submitit would strip."""
    return [Work(["/bin/sh", "-c", f"seq -s, {n} 99999999 | head -c {size}"]) for n, size in enumerate(sizes)]
