"""A JSDL document that is being read. It knows which elements were taken, so that none is passed over in silence."""

import re
from copy import deepcopy

from lxml import etree

from anyjob import BadParameter
from anyjob.adaptor import Draft, Reading
from anyjob_jsdl.vocabulary import NATIVE
from anyjob_soap import Element, local_name, serialized

_LONGEST_NAME = 4096
_SECRET = re.compile("password|passphrase|token|secret|credential", re.IGNORECASE)
_UNDERSTOOD_ATTRIBUTES = {
    *("id", "name", "schemalocation", "type", "nil", "filesystemname", "exclusivebound", "epsilon"),
    *("actualtotalcpucount", "actualindividualcpucount"),
}
_EXTENSIBLE = {"jobidentification": "JobIdentification", "resources": "Resources"}
_STANDARD = re.compile(r"\{http://schemas\.[og]gf\.org/jsdl/|[^{]")


def text(node: Element | None) -> str:
    return "" if node is None else (node.text or "").strip()


def folded(tag: object) -> str:
    """The name of an element or an attribute, without its namespace and in lower case."""
    return str(tag).rpartition("}")[2].lower()


def attribute(node: Element, name: str) -> str:
    for key, value in node.items():
        if folded(key) == name.lower():
            return value.strip()
    return ""


def is_true(word: str) -> bool:
    return word.lower() in ("true", "1")


def refusal(node: Element, problem: str) -> BadParameter:
    return BadParameter(f"Line {node.sourceline}: {local_name(node)} {problem}")


class Source(Draft):
    """Elements are found by their local names, in any namespace, order and letter case."""

    def __init__(self, root: Element) -> None:
        super().__init__()
        self._root = root
        self._children: dict[Element, dict[str, list[Element]]] = {}
        """For each element that has been looked into, by their `folded` names."""
        self._taken = {root}
        self._settled: set[Element] = set()
        self._native: dict[str, list[str]] = {}

    def every(self, parent: Element | None, *names: str) -> list[Element]:
        if parent is None:
            return []
        if (children := self._children.get(parent)) is None:
            children = self._children[parent] = {}
            for child in parent:
                children.setdefault(folded(child.tag), []).append(child)
        found: list[Element] = []
        for name in names:
            found += children.get(name.lower(), ())
        self._taken.update(found)
        return found

    def one(self, parent: Element | None, *names: str) -> Element | None:
        found = self.every(parent, *names)
        if len(found) > 1:
            raise refusal(found[1], "is the second of its kind, where there can be only one. Remove one.")
        return found[0] if found else None

    def text(self, parent: Element | None, name: str) -> str:
        return text(self.one(parent, name))

    def name(self, parent: Element | None, name: str) -> str:
        """Text that may be repeated in many places, so that a long one would multiply."""
        node = self.one(parent, name)
        if node is not None and len(text(node)) > _LONGEST_NAME:
            raise refusal(node, f"is longer than {_LONGEST_NAME} characters, which no path is.")
        return text(node)

    def settle(self, node: Element) -> None:
        """All that is inside it has been accounted for."""
        self._settled.add(node)

    def keep(self, key: str, value: str) -> None:
        if value:
            self._native.setdefault(key, []).append(value)
            self.note(key.rpartition("/")[2], f"it is kept for {NATIVE}:// and JSDL, and has no effect elsewhere")

    def keep_texts(self, parent: Element | None, *names: str) -> None:
        for name in names:
            self.keep(name, self.text(parent, name))

    def keep_whole(self, section: str, node: Element) -> None:
        self.settle(node)
        # The copy declares only the namespaces that it uses.
        markup = etree.canonicalize(serialized(deepcopy(node)), strip_text=True, rewrite_prefixes=True)
        self.keep(f"{section}/{local_name(node)}", markup)

    def reading(self) -> Reading:
        self._account_for(self._root)
        for key, values in self._native.items():
            self.native(NATIVE)[key] = "\n".join(values)
        return super().reading()

    def _account_for(self, parent: Element) -> None:
        for key in parent.attrib:
            if folded(key) not in _UNDERSTOOD_ATTRIBUTES:
                name = key.rpartition("}")[2]
                self.note(name, f"this attribute of {local_name(parent)} is no part of JSDL, and is left out")
        if parent in self._children and (text(parent) or any((node.tail or "").strip() for node in parent)):
            self.obstacle(local_name(parent), f"on line {parent.sourceline} it holds text where JSDL has only elements")
        for node in parent:
            if node in self._settled:
                continue
            if node in self._taken:
                self._account_for(node)
            else:
                self._left_over(local_name(parent), node)

    def _left_over(self, parent: str, node: Element) -> None:
        name, section = local_name(node), _EXTENSIBLE.get(parent.lower())
        if name.lower() == "sweep":
            self.obstacle(name, "it makes many jobs of this one. Use an array, with anyjob.INDEX where they differ")
        elif name.lower() == "description":
            self.note(name, f"this comment on {parent} is left out")
        elif any(_SECRET.search(local_name(inner)) for inner in node.iter()):
            self.note(name, "it holds a secret, which a job description never does, and is left out")
        elif section and not _STANDARD.match(str(node.tag)):
            self.keep_whole(section, node)
        else:
            self.obstacle(name, f"it is no part of JSDL's {parent}, and may change what the job does")
