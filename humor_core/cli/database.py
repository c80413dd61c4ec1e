"""`humor sql` and `humor db`."""

import sys
from pathlib import Path

import click

from humor_core.base.errors import listed
from humor_core.cli import output


@click.command()
@click.argument("query")
@click.option(
    "--format", "kind", type=click.Choice(["table", "csv", "json", "jsonl"]), default="table", show_default=True
)
@output.as_json
def sql(query: str, kind: str, wants_json: bool) -> None:
    """Run one SELECT on the views in `lab`, with no limit on time or rows. QUERY may be - for standard input."""
    from humor_core.corpus.formats import writing
    from humor_core.lab.stack.holds import Hold
    from humor_core.lab.store import console

    query = sys.stdin.read() if query == "-" else query
    status = output.Status()
    with Hold(progress=status), console.run(query, "reader") as answer:
        status.clear()
        if kind == "table" and not wants_json:
            # As text, because the table would round a float.
            rows = (["" if cell is None else str(writing.flat(cell)) for cell in row] for row in answer.rows)
            output.print_table(answer.columns, rows)
        else:
            pieces = writing.write("json" if wants_json else kind, answer.columns, answer.rows, answer.types)
            sys.stdout.buffer.writelines(pieces)


@click.group()
def db() -> None:
    """Connect to, upgrade, back up and restore the database."""


@db.command()
@output.as_json
def url(wants_json: bool) -> None:
    """Print a read-only login for psql, pandas and BI tools."""
    from humor_core.lab.stack import holds
    from humor_core.lab.store import logins
    from humor_core.lab.store.settings import settings

    if not settings().database_url and not holds.live_holds():
        output.remark("The lab is not running. This address answers while `humor up` runs.")
    with holds.Hold():
        address = logins.login_url("reader")
    output.print_json({"url": address}) if wants_json else output.say(address)


@db.command()
def upgrade() -> None:
    """Bring the schema up to this release, and set up the read-only logins."""
    from contextlib import nullcontext

    from humor_core.lab.stack.holds import Hold
    from humor_core.lab.store import db, schema
    from humor_core.lab.store.settings import settings

    with nullcontext() if settings().database_url else Hold(), db.transaction() as session:
        schema.upgrade(session)
    output.remark(f"The schema is current, at {schema.revisions()[0]}.")


@db.command()
@click.argument("file", type=output.NEW_FILE)
def backup(file: Path) -> None:
    """Write the database, trained models, checkpoints, word vectors and queued uploads into one file."""
    from humor_core.cli import waiting
    from humor_core.lab.backups import saving
    from humor_core.lab.stack import servers

    with waiting.lab() as lab:
        lost = saving.save(file, servers.binaries, lab.status)
    if lost:
        output.remark(f"Warning: the lab's storage has lost {listed(lost)}, so the backup lacks them too.")
    output.remark(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")


@db.command()
@click.argument("file", type=output.EXISTING_FILE)
@click.option("--replace", is_flag=True, help="Lose what this lab holds now.")
@click.option("--accept-damage", is_flag=True, help="Take a backup without checksums, though it lacks whole models.")
def restore(file: Path, replace: bool, accept_damage: bool) -> None:
    """Fill an empty lab from a backup."""
    from humor_core.cli import waiting
    from humor_core.lab.backups import restoring
    from humor_core.lab.stack import servers

    with waiting.lab() as lab:
        verified = restoring.restore(file, servers.binaries, lab.status, replace=replace, accept_damage=accept_damage)
    output.remark(f"Restored {file}.")
    if not verified:
        output.remark("It is from a release that wrote no checksums, so small damage to a model cannot be ruled out.")


COMMANDS = [sql, db]
