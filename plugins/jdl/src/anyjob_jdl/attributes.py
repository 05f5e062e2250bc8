"""A file's attributes, each taken once by the code that understands it. What is left over is kept for CREAM."""

import re
from collections.abc import Sequence

from anyjob.adaptor import Draft, Reading
from anyjob_jdl.classad import NAME, Attribute, expression

PLAIN_TEXT = {
    name.lower(): name
    for name in ("BatchSystem", "CERequirements", "GPUModel", "MWVersion", "MyProxyServer", "VirtualOrganisation")
}
"""In `native` these are given as plain text. Any other attribute is given as a ClassAd expression."""
_BROKERS = "it steers the gLite WMS, and is kept for cream:// only"
_SITES = "it asks for a kind of machine in gLite's terms, and is kept for cream:// only"
_NOTES = {
    **dict.fromkeys(["requirements", "rank", "fuzzyrank", "retrycount", "shallowretrycount", "expirytime"], _BROKERS),
    **dict.fromkeys(["myproxyserver", "usertags", "allowzippedisb", "inputdata", "datarequirements"], _BROKERS),
    **dict.fromkeys(["cerequirements", "wholenodes", "gpumodel", "mwversion"], _SITES),
}
_OBSTACLES = {
    "epilogue": "nothing can be run after the program. Call both from one script",
    "outputdata": "files cannot be sent to a storage element or entered in its catalogue",
}


class Attributes(Draft):
    def __init__(self, given: Sequence[Attribute]) -> None:
        super().__init__()
        self.left: dict[str, Attribute] = {}
        for attribute in given:
            if earlier := self.left.get(attribute.name.lower()):
                self.note(earlier.name, f"line {attribute.line} replaces the value on line {earlier.line}")
            self.left[attribute.name.lower()] = attribute

    def texts(self, name: str, field: str | None) -> list[str]:
        """A list of strings, or one alone."""
        if (attribute := self.left.pop(name.lower(), None)) is None:
            return []
        items = attribute.value if isinstance(attribute.value, list) else [attribute.value]
        if all(type(item) in (str, int) and "\0" not in str(item) for item in items):
            return [str(item) for item in items]
        self.obstacle(name, f"line {attribute.line} does not give plain text in double quotes", field)
        return []

    def text(self, name: str, field: str | None) -> str:
        texts = self.texts(name, field)
        if len(texts) > 1:
            self.obstacle(name, "it is a list, and has to be one string", field)
        return texts[0] if len(texts) == 1 else ""

    def count(self, name: str, field: str) -> int | None:
        if (attribute := self.left.pop(name.lower(), None)) is None:
            return None
        if re.fullmatch(r"[1-9][0-9]{0,8}", str(attribute.value)):
            return int(str(attribute.value))
        self.obstacle(name, f"line {attribute.line} does not give a whole number above 0", field)
        return None

    def reading(self) -> Reading:
        for key, (name, value, source, _) in self.left.items():
            if key in _OBSTACLES and value not in ("", []):
                self.obstacle(name, _OBSTACLES[key])
            elif not re.fullmatch(NAME, name):
                self.note(name, "JDL has no such attribute")
            else:
                self.note(name, _NOTES.get(key, "it has no field, and is kept for cream:// only"))
                plain = isinstance(value, bool) or (isinstance(value, str) and key in PLAIN_TEXT)
                self.native("cream")[PLAIN_TEXT.get(key, name)] = value if plain else expression(source)
        return super().reading()
