"""The private directory that holds what anyjob remembers. docs/store.md describes it."""

import os
import time
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote, unquote

from anyjob._model.address import ServiceURL
from anyjob._model.errors import NoSuccess

FORMAT = 1


def new_client_name() -> str:
    """Unique, and in the order of time when sorted."""
    number = time.time_ns() // 1000 << 28 | int.from_bytes(os.urandom(4)) >> 4
    return "".join("0123456789abcdefghjkmnpqrstvwxyz"[number >> shift & 31] for shift in range(75, -1, -5))


def create_once(path: str, text: str, *, durable: bool = False) -> str:
    """Give a new file this text, whole or not at all, and return the text of whoever was first."""
    if not os.path.exists(path):
        draft = f"{path}.{new_client_name()}.new"
        try:
            with open(draft, "x", encoding="utf-8", opener=private) as file:
                file.write(text)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            with suppress(FileExistsError):
                os.link(draft, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
    return text_of(path)


def text_of(path: str) -> str:
    with open(path, encoding="utf-8") as file:
        return file.read()


def private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def unwritable(error: OSError, where: str) -> NoSuccess:
    return NoSuccess(
        f"Cannot write to anyjob's store in {where}: {error.strerror}. "
        "Make room or fix its permissions, or set ANYJOB_HOME to another directory."
    )


class Store:
    def __init__(self) -> None:
        root = os.environ.get("ANYJOB_HOME")
        if not root:
            import platformdirs

            root = platformdirs.user_state_dir("anyjob")
        self.root = os.path.abspath(os.path.expanduser(root))
        try:
            os.makedirs(self.root, 0o700, exist_ok=True)
            found = create_once(os.path.join(self.root, "format"), f"{FORMAT}\n").strip()
        except OSError as error:
            raise unwritable(error, self.root) from error
        if found != str(FORMAT):
            raise NoSuccess(
                f"The store in {self.root} has format {found[:20]!r}, and this anyjob reads format {FORMAT}. "
                "Upgrade anyjob, or set ANYJOB_HOME to another directory."
            )

    def directory(self, *parts: str) -> str:
        path = self.root
        try:
            for part in parts:
                path = os.path.join(path, part)
                os.makedirs(path, 0o700, exist_ok=True)
        except OSError as error:
            raise unwritable(error, self.root) from error
        return path

    @cached_property
    def salt(self) -> str:
        """For hashes that others may see, so that they tell nothing of the secrets that went in."""
        try:
            return create_once(os.path.join(self.root, "salt"), os.urandom(16).hex(), durable=True)
        except OSError as error:
            raise unwritable(error, self.root) from error

    def services(self) -> list[ServiceURL]:
        names = sorted(map(unquote, os.listdir(self.directory("journal"))))
        return [ServiceURL.parse(name) for name in names if "://" in name]

    def journals(self, url: ServiceURL) -> str:
        return self.directory("journal", quote(str(url), safe="+@"))

    def keys(self, url: ServiceURL) -> str:
        return self.directory("keys", quote(str(url), safe="+@"))

    def index(self, url: ServiceURL) -> str:
        return self.directory("index", quote(str(url), safe="+@"))
