"""Bundles every package under plugins/ into the one distribution."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


def plugin_projects(root: str) -> dict[Path, dict[str, Any]]:
    files = sorted(Path(root).glob("plugins/*/pyproject.toml"))
    return {file.parent: tomllib.loads(file.read_text("utf-8"))["project"] for file in files}


class GatherMetadata(MetadataHookInterface):
    """Takes over the plugins' entry points, and turns their dependencies into extras."""

    def update(self, metadata: dict[str, Any]) -> None:
        projects = plugin_projects(self.root)
        by_name = {project["name"]: project for project in projects.values()}

        def outside_needs(project: dict[str, Any]) -> set[str]:
            needs = set()
            for line in project["dependencies"]:
                name = Requirement(line).name
                if name in by_name:
                    needs |= outside_needs(by_name[name])
                elif name != metadata["name"]:
                    needs.add(line)
            return needs

        extras = {folder.name: sorted(outside_needs(project)) for folder, project in projects.items()}
        everything = sorted({line for lines in extras.values() for line in lines})
        metadata["optional-dependencies"] = {**extras, "all": everything, **self.config["extras"]}

        groups = metadata.setdefault("entry-points", {})
        for project in projects.values():
            for group, points in project.get("entry-points", {}).items():
                groups.setdefault(group, {}).update(points)


class GatherPackages(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sources = [folder / "src" for folder in plugin_projects(self.root)]
        if version == "editable":
            paths = Path(self.directory, "anyjob_plugins.pth")
            paths.write_text("".join(f"{source}\n" for source in sources), "utf-8")
            build_data["force_include_editable"][str(paths)] = paths.name
            return
        for source in sources:
            for package in source.iterdir():
                build_data["force_include"][str(package)] = package.name
