"""Grid Engine's spellings of sizes and of XML."""

import re
from contextlib import suppress
from xml.etree import ElementTree

from anyjob import NoSuccess
from anyjob.adaptor import Size


def size(text: str) -> Size | None:
    """A capital letter is a power of 1024, and a small one a power of 1000."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]*)?)([KMGTkmgt]?)B?", text)
    if not match:
        return None
    base = 1024 if match[2].isupper() else 1000
    return Size(float(match[1]) * base ** ("KMGT".index(match[2].upper()) + 1 if match[2] else 0))


def document(text: str, root: str) -> ElementTree.Element:
    """Grid Engine escapes the markup in users' text, and lets through characters that XML forbids."""
    with suppress(ElementTree.ParseError):
        if "<!DOCTYPE" not in text:
            element = ElementTree.fromstring(re.sub("[\0-\b\v\f\x0e-\x1f\ufffe\uffff]", "\ufffd", text.strip()))
            if element.tag == root:
                return element
    raise NoSuccess(f"Grid Engine's answer is cut short or cannot be read: {text[:200]!r}")
