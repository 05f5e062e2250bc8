"""JDL's arguments and variables are shell text. Most of it is plain words, which need no shell."""

import re

_PLAIN = re.compile(
    r"""(?P<gap>[ \t]++) | '(?P<single>[^']*+)' | "(?P<double>(?:[^"\\$`]++|\\[^\n])*)" | \\(?P<escaped>[^\n])
    | (?P<bare>(?![~#])[^ \t\n'"\\$`*?[{|&;<>()]++) | (?P<shell>.)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = r"""'[^']*+'|"(?:[^"\\]++|\\.)*"|\\."""
is_balanced = re.compile(rf"""(?:{_QUOTED}|[^'"\\]++)*""", re.DOTALL).fullmatch
is_one_word = re.compile(rf"""(?:{_QUOTED}|[^\s'"\\|&;<>()]++)*""", re.DOTALL).fullmatch


def split(text: str) -> list[str] | None:
    """None if only a shell can tell: the text has variables, wildcards or operators."""
    words: list[list[str]] = [[]]
    for piece in _PLAIN.finditer(text):
        match piece.lastgroup:
            case "shell":
                return None
            case "gap":
                words.append([])
            case "double":
                words[-1].append(re.sub(r'\\(["\\$`])', r"\1", piece["double"]))
            case kind:
                words[-1].append(piece[kind or 0])
    return ["".join(pieces) for pieces in words if pieces]
