"""Site profiles: a name for a URL and its options. docs/sites.md describes the file."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from anyjob._model import values
from anyjob._model.address import ServiceURL
from anyjob._model.description import checked
from anyjob._model.documents import known_keys, parse_toml, read_document
from anyjob._model.errors import BadParameter, IncorrectURL, suggest
from anyjob._runtime.plugins import options, presets
from anyjob.adaptor import Option


class Profile(NamedTuple):
    name: str
    file: str
    url: ServiceURL
    options: Mapping[str, Any]


def files() -> list[str]:
    """The user's file, then the site's."""
    if chosen := os.environ.get("ANYJOB_PROFILES"):
        return [os.path.expanduser(chosen)]
    import platformdirs

    return [f"{folder}/profiles.toml" for folder in platformdirs.PlatformDirs("anyjob").iter_config_dirs()]


def tables() -> dict[str, tuple[str, Any]]:
    """Each profile's file and table, by its name in lower case."""
    found: dict[str, tuple[str, Any]] = {}
    for file in filter(os.path.exists, files()):
        try:
            document = parse_toml(read_document(file))
            if len({name.lower() for name in document}) < len(document):
                raise BadParameter("two profiles' names differ only in letter case.")
            for key in (key for key, table in document.items() if not isinstance(table, dict)):
                raise BadParameter(f"the key {key!r} belongs under a profile's heading, such as [hpc].")
        except BadParameter as error:
            raise BadParameter(f"{file}: {error}") from None
        found = {name.lower(): (file, table) for name, table in document.items()} | found
    return found


def find(name: str) -> Profile | None:
    if (entry := tables().get(name.lower())) is None:
        return None
    file, table = entry
    try:
        keys = known_keys(table, {"url", "options", "categories", *presets.DEFAULTABLE})
        if "url" not in keys:
            raise BadParameter('it needs a url, such as url = "scheme+ssh://host".')
        url, given = ServiceURL.parse(keys.pop("url")), checked("options", keys.pop("options", {}), values.mapping)
        extra = {"categories": presets.categories(keys.pop("categories", {})), "defaults": presets.defaults(keys)}
    except (BadParameter, IncorrectURL) as error:
        raise type(error)(f"{file}, profile {name}: {error}") from None
    return Profile(name.lower(), file, url, {**given, **{key: value for key, value in extra.items() if value}})


def resolve(target: str, given: Mapping[str, Any]) -> tuple[ServiceURL, Mapping[str, Any]]:
    """From a URL or a profile's name."""
    if not (isinstance(target, str) and re.fullmatch(r"[\w.-]+", target)):
        return ServiceURL.parse(target), given
    if profile := find(target):
        return profile.url, {**given, "profile": profile.name}
    advice = (
        suggest(target, known) if (known := tables()) else "A service URL looks like local:// or scheme+ssh://host."
    )
    raise IncorrectURL(f"{target!r} is neither a URL nor a profile in {files()[0]}. {advice}")


def options_of(name: object, url: ServiceURL, declared: Mapping[str, Option]) -> dict[str, Any]:
    """A stored job's profile may since have gone, or come to mean another site, which must not get its secrets."""
    profile = find(name) if isinstance(name, str) else None
    if profile is None or profile.url != url:
        return {}
    try:
        given = known_keys(profile.options, declared)
        options.settle(given, declared, url)
        for secret in (key for key in given if declared[key].secret and os.stat(profile.file).st_mode & 0o044):
            raise BadParameter(f"others can read the file, and it holds the option {secret}. Run chmod 600 on it.")
    except BadParameter as error:
        raise BadParameter(f"{profile.file}, options of profile {profile.name}: {error}") from None
    return given
