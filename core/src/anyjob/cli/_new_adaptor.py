"""`anyjob new-adaptor`."""

import keyword
import re
from pathlib import Path

import click

import anyjob


@click.command("new-adaptor")
@click.argument("name")
@click.option(
    "--shape",
    type=click.Choice(["batch", "service"]),
    default="batch",
    show_default=True,
    help="A scheduler with commands, or a service with an HTTP API.",
)
def new_adaptor(name: str, shape: str) -> None:
    """Write a working adaptor into ./anyjob-NAME."""
    if not re.fullmatch(r"[a-z][a-z0-9]*", name) or keyword.iskeyword(name.capitalize()):
        raise anyjob.BadParameter(f"{name!r} cannot be a URL scheme. Use small letters and digits, such as acme.")
    for adaptor in anyjob.adaptors():
        if adaptor.scheme == name:
            raise anyjob.BadParameter(f"{name}:// is taken by {adaptor.package}. Choose another name.")

    def renamed(text: str) -> str:
        spellings = {"acme": name, "Acme": name.capitalize(), "ACME": name.upper()}
        return re.sub("|".join(spellings), lambda match: spellings[match[0]], text)

    package, templates = Path(f"anyjob-{name}"), Path(__file__).with_name("adaptor-templates")
    try:
        package.mkdir()
        for folder in templates / "common", templates / shape:
            for template in folder.rglob("*"):
                if template.is_file() and "__pycache__" not in template.parts:
                    path = package / renamed(str(template.relative_to(folder))).removesuffix(".in")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(renamed(template.read_text("utf-8")), "utf-8")
    except OSError as error:
        raise anyjob.NoSuccess(
            f"Cannot write {error.filename}: {error.strerror}. Choose another name or place."
        ) from None
    click.echo(f"Wrote {package}. Next:\n\n    cd {package}\n    pip install -e '.[test]'\n    pytest -n 4")
