"""Loading job files, beside other parsers of each language.

`anyjob.load` also works out what the file means and checks every field, which a bare parser does not.
The bare parser of JDL is in the package `htcondor`, and that of RSL in Debian's libglobus-rsl2.
"""

import ctypes
import ctypes.util
import importlib.util
from functools import partial
from pathlib import Path

from races import BARE, Race, timed

NAME = "Job files"
TESTBED = []


def available():
    return importlib.util.find_spec("classad2") and ctypes.util.find_library("globus_rsl")


def _job(number, items):
    from anyjob import JobDescription

    return JobDescription(
        "/usr/bin/simulate",
        arguments=[f"--set=step {n} of job {number}, {'padding ' * (n % 9)}" for n in range(items)],
        environment={f"VARIABLE_{n}": f"/data/set {number}/{n}" for n in range(items)},
        stage_in=[f"/data/{number}/input{n}.dat" for n in range(items // 2)],
        stage_out=[f"result{n}.dat" for n in range(items // 2)],
        name=f"job{number}",
        output="out.txt",
        error="err.txt",
        processes=4,
        category="self",
    )


def _anyjob():
    import anyjob

    return anyjob.load


def _tomllib():
    import tomllib

    return lambda path: tomllib.loads(path.read_text())


def _lxml():
    from lxml import etree

    return etree.parse


def _classad():
    from classad2 import ClassAd

    return lambda path: ClassAd(path.read_text())


def _globus():
    parse = ctypes.CDLL("libglobus_rsl.so.2").globus_rsl_parse
    parse.restype = ctypes.c_void_p

    def read(path):
        if not parse(path.read_bytes()):
            raise ValueError(f"Globus cannot parse {path}")

    return read


def _time(reader, suffix, files, items):
    """The first call, which imports and compiles, is not timed."""
    from anyjob import dumps

    paths = [Path(f"{number}.{suffix}") for number in range(files + 1)]
    for number, path in enumerate(paths):
        path.write_text(dumps(_job(number, items if number else 4), suffix))
    read = reader()
    read(paths.pop(0))
    return timed(lambda: [read(path) for path in paths])


PARSERS = {"toml": _tomllib, "jsdl": _lxml, "jdl": _classad, "rsl": _globus, "xrsl": _globus}
SIZES = {"one file": (1, 4), "1,000 files": (1000, 4), "one large file": (1, 2000)}
ROWS = [
    Race(
        f"{suffix}: {title}",
        {"API": partial(_time, _anyjob, suffix, *size), BARE: partial(_time, parser, suffix, *size)},
    )
    for suffix, parser in PARSERS.items()
    for title, size in SIZES.items()
]
