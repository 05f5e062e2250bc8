"""The `anyjob` command. It uses only the public API."""

import atexit
import gc
import importlib
import signal
from typing import Any

import click

import anyjob
from anyjob.cli._terminal import OUR_FAILURE, say, show_warnings

# Each command's module is imported only when it is wanted.
_SECTIONS = {
    "Start jobs": {"run": "_run", "submit": "_submit", "rerun": "_submit"},
    "Follow them": {"ls": "_ls", "status": "_status", "wait": "_wait", "logs": "_logs", "fetch": "_logs"},
    "Control them": dict.fromkeys(
        ["cancel", "hold", "release", "suspend", "resume", "alter", "signal", "requeue"], "_controls"
    ),
    "Sites": {**dict.fromkeys(["queues", "machines", "login", "logout"], "_site"), "doctor": "_doctor"},
    "Files": {"convert": "_convert", "clean": "_clean", "completion": "_completion"},
    "Adaptors": {"adaptors": "_adaptors", "states": "_states", "conform": "_conform", "new-adaptor": "_new_adaptor"},
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    def main(self, *arguments: Any, **keywords: Any) -> Any:
        # Modules and jobs stay until the exit, so searching them for garbage, then or often before, is lost time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        return super().main(*arguments, **keywords)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            from anyjob.adaptor import suggest

            return (
                None
                if ctx.resilient_parsing
                else ctx.fail(f"No such command {cmd_name!r}. {suggest(cmd_name, _MODULES)}")
            )
        command: click.Command = getattr(
            importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}"), cmd_name.replace("-", "_")
        )
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                commands = [(f"{name:11}", self.get_command(ctx, name)) for name in names]
                formatter.write_dl([(name, command.get_short_help_str(64)) for name, command in commands if command])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly.
        except (anyjob.Error, OSError) as error:
            say(str(error))
            ctx.exit(OUR_FAILURE)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="anyjob", message="anyjob %(version)s")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Run jobs on this machine, over SSH, on a cluster or on a grid."""
    if ctx.invoked_subcommand != "run":  # That is in a hurry, and sees to it when there is a need.
        show_warnings()
