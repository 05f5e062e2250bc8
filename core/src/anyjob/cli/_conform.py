"""`anyjob conform`."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

import click

import anyjob
from anyjob.cli._flags import option_flag
from anyjob.cli._terminal import StatusLine, printable

if TYPE_CHECKING:
    from anyjob.conformance import Check


@click.command()
@click.argument("url")
@option_flag
@click.option("-q", "--queue", help="The queue for the test jobs.")
@click.option("--project", help="The project to charge.")
@click.option("--patience", default=90.0, metavar="SECONDS", show_default=True, help="How long a short job may take.")
@click.option("--clause", "clauses", multiple=True, metavar="NAME", help="Check only this clause of the spec.")
@click.option(
    "--json", "report", type=click.File("w", lazy=False), metavar="FILE", help="Write the report there too, as JSON."
)
def conform(
    url: str,
    options: dict[str, Any],
    patience: float,
    clauses: Sequence[str],
    report: TextIO | None,
    **fields: str | None,
) -> None:
    """Check a site against the spec, clause by clause.

    It submits a few hundred short jobs, and touches no others. Run it in a directory that jobs can see.
    """
    try:
        from anyjob import conformance
    except ModuleNotFoundError as error:
        raise anyjob.NoSuccess(f"This needs {error.name}. Install it with: pip install 'anyjob[conformance]'") from None
    anyjob.Service(url, **options).close()  # One clear error, and not one for each test.
    line, done = StatusLine(), iter(range(1, 10_000))
    target = conformance.Target(url, options, {name: value for name, value in fields.items() if value}, patience)
    checks = conformance.conform(
        target, [name.upper() for name in clauses], lambda check, total: line.show(f"{next(done)}/{total} {check.test}")
    )
    line.close()
    if not checks:
        raise anyjob.BadParameter(f"No test checks {', '.join(clauses)}. Clauses are named like S5 or D12.")
    cited = sorted({name for check in checks for name in check.clauses}, key=lambda name: (name[0], int(name[1:])))
    by_clause = {name: [check for check in checks if name in check.clauses] for name in cited}
    for name, some in by_clause.items():
        click.echo(
            f"{name:4} {_outcome(some):8} {sum(check.outcome == 'passed' for check in some)} of {len(some)} passed"
        )
        for check in some:
            if check.outcome != "passed":
                click.echo(printable(f"     {check.outcome}: {check.test}: {check.detail.strip().splitlines()[0]}"))
    if report:
        rows = {
            name: {"outcome": _outcome(some), "checks": [c._asdict() for c in some]} for name, some in by_clause.items()
        }
        json.dump({"url": url, "outcome": _outcome(checks), "clauses": rows}, report, indent=2)
    raise SystemExit(_outcome(checks) == "failed")


def _outcome(checks: "Sequence[Check]") -> str:
    return next(outcome for outcome in ("failed", "passed", "skipped") if any(c.outcome == outcome for c in checks))
