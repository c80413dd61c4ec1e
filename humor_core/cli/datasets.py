"""`humor datasets`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from humor_core.base.errors import HumorError
from humor_core.cli import output
from humor_core.cli.output import EXISTING_FILE, NEW_FILE, say

if TYPE_CHECKING:
    from humor_core.cli.waiting import Lab
    from humor_core.corpus.columns import ReadOptions
    from humor_core.lab.datasets.importing import Stored
    from humor_core.lab.store.uploads import Upload

data_option = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with the files, in place of a download.",
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that say how to find a file's texts."""
    for option in [
        click.option("--skip-bad-rows", is_flag=True, help="Leave out rows that cannot be read."),
        click.option(
            "--format",
            type=click.Choice(["csv", "lines", "xlsx", "json", "jsonl", "parquet"]),
            help="Default: by the content.",
        ),
        click.option("--encoding", help="Default: UTF-8, UTF-16 or Windows-1252, whichever fits."),
        click.option("--sheet", help="A workbook's sheet."),
        click.option(
            "--no-header", "header", is_flag=True, flag_value=False, default=True, help="The first row is data."
        ),
        click.option("--separator", metavar="STR", help="Cuts the text into set-up and punchline."),
        *(click.option(f"--{role}", metavar="COL") for role in ("id", "punchline", "setup", "text")),
    ]:
        command = option(command)
    return command


def read_options(**options: Any) -> "ReadOptions":
    from humor_core.base.errors import SpecError
    from humor_core.corpus.columns import ReadOptions
    from humor_core.specs import validated

    if options["text"] and (options["setup"] or options["punchline"]):
        raise click.UsageError("Give either --text, or --setup and --punchline.")
    try:
        return validated(ReadOptions, options, "")
    except SpecError as error:
        raise click.UsageError("\n".join(f"--{key}: {problem}" for key, problem in error.problems.items())) from error


def upload(path: Path, label: int | None = None) -> "Upload":
    from humor_core.lab.store import uploads

    with path.open("rb") as file:
        return uploads.receive(file, path.name, label)


def benchmark_uploads(benchmark: str, folder: Path | None) -> list["Upload"]:
    from humor_core.corpus.published import BENCHMARKS

    if folder is None:
        return []
    names = [name for name, _ in BENCHMARKS[benchmark].files.values()]
    folder = folder / benchmark if (folder / benchmark / names[0]).is_file() else folder
    if not (folder / names[0]).is_file():
        raise HumorError(f"{folder} has no {names[0]}. Give the folder that holds {', '.join(names)}.")
    return [upload(folder / name) for name in names if (folder / name).is_file()]


@click.group()
def datasets() -> None:
    """Import, pair, inspect, export and delete datasets."""


@datasets.command("import")
@click.argument("files", nargs=-1, type=EXISTING_FILE, metavar="FILE...")
@click.option("--name", required=True, help="The dataset: a new one, or one that gains a split.")
@click.option("--split", help="Default: the file's column `split`, or else train.")
@click.option("--label", metavar="COL")
@click.option("--positive", metavar="VALUE", help="The label that means humorous.")
@click.option("--rating", metavar="COL")
@click.option("--threshold", type=float, help="Label as humorous each rating of at least this.")
@click.option("--group", metavar="COL", help="Rows that share its value stay in one fold.")
@click.option("--jokes", multiple=True, type=EXISTING_FILE, help="A file whose rows are all humorous.")
@click.option("--non-jokes", multiple=True, type=EXISTING_FILE, help="A file whose rows are all not humorous.")
@reading_options
@output.as_json
def import_(
    files: Sequence[Path], name: str, jokes: Sequence[Path], non_jokes: Sequence[Path], wants_json: bool, **options: Any
) -> None:
    """Import files, all or nothing. COL is a name, or a position from 1; usual names are guessed."""
    labelled = [(path, label) for paths, label in ((files, None), (jokes, 1), (non_jokes, 0)) for path in paths]
    if not labelled:
        raise click.UsageError("Give at least one FILE, or --jokes and --non-jokes.")
    reading = read_options(**options)
    from humor_core.cli import waiting
    from humor_core.lab.datasets import importing

    wanted = importing.Import(dataset=name, uploads=[upload(path, label) for path, label in labelled], options=reading)
    with waiting.lab("cpu") as lab:
        _print_stored(lab.job(importing.IMPORT, lambda session: importing.request(session, wanted)), wants_json)


@datasets.command()
@click.argument("benchmark", type=click.Choice(["semeval2021", "haha2019"]))
@data_option
@output.as_json
def fetch(benchmark: str, data: Path | None, wants_json: bool) -> None:
    """Download and import a public benchmark."""
    from humor_core.cli import waiting
    from humor_core.lab.experiments import recipes

    uploads = benchmark_uploads(benchmark, data)
    with waiting.lab("cpu") as lab:
        for note in lab.job(recipes.RECIPE, lambda session: recipes.request_fetch(session, benchmark, uploads)).notes:
            output.remark(note)
        _show(lab, benchmark, wants_json)


@datasets.command()
@click.argument("source", metavar="NAME")
@click.option("--name", required=True, metavar="NEW", help="The dataset of pairs to make.")
@click.option(
    "--rule", type=click.Choice(["xie2021", "last-sentence", "last-clause"]), default="xie2021", show_default=True
)
@click.option("--no-balance", is_flag=True, help="Under xie2021, keep all of the larger class.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For balancing.")
@click.option("--split", "splits", multiple=True, help="Pair only this split. Default: each on its own.")
@output.as_json
def pair(no_balance: bool, splits: Sequence[str], wants_json: bool, **options: Any) -> None:
    """Cut a dataset's texts into set-up and punchline."""
    from humor_core.cli import waiting
    from humor_core.lab.datasets import pairing
    from humor_core.specs import validated

    wanted = validated(pairing.Pair, options | {"balance": not no_balance, "splits": list(splits) or None}, "")
    with waiting.lab("cpu") as lab:
        _print_stored(lab.job(pairing.PAIR, lambda session: pairing.request(session, wanted)), wants_json)


@datasets.command("list")
@output.as_json
def list_(wants_json: bool) -> None:
    """List the datasets."""
    from humor_core.cli import waiting
    from humor_core.lab import datasets

    with waiting.lab() as lab:
        found = lab.do(datasets.describe_all)
    if wants_json:
        output.print_json(found)
    elif found:
        counts = ["examples", "labelled", "humorous", "rated", "with_setup"]
        rows = [
            [own.name, ", ".join(s.split for s in own.splits), *(getattr(own, count) for count in counts)]
            for own in found
        ]
        output.print_table(["name", "splits", *counts], rows)
    else:
        say("No datasets yet. Try `humor demo`.")


@datasets.command()
@click.argument("name")
@output.as_json
def show(name: str, wants_json: bool) -> None:
    """Show a dataset's splits, shortcuts and features."""
    from humor_core.cli import waiting

    with waiting.lab() as lab:
        _show(lab, name, wants_json)


@datasets.command()
@click.argument("name")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["csv", "jsonl", "parquet", "xlsx"]),
    help="Default: by --output's name, or csv.",
)
@click.option("--output", "-o", "path", type=NEW_FILE, help="Default: standard output.")
def export(name: str, kind: str | None, path: Path | None) -> None:
    """Write a dataset as a file that imports as the same dataset."""
    from humor_core.cli import waiting
    from humor_core.lab import datasets

    kind = kind or (path.suffix[1:] if path and path.suffix in (".jsonl", ".parquet", ".xlsx") else "csv")
    with waiting.lab() as lab, output.destination(path) as file:
        if file.isatty() and kind in ("parquet", "xlsx"):
            raise click.UsageError(f"{kind} is not text. Give --output FILE.")
        file.writelines(lab.do(lambda session: datasets.export(session, datasets.get(session, name), kind)))


@datasets.command()
@click.argument("name")
@click.option("--cascade", is_flag=True, help="Also delete the experiments that use it.")
def delete(name: str, cascade: bool) -> None:
    """Delete a dataset."""
    from humor_core.cli import waiting
    from humor_core.lab.experiments import deleting

    with waiting.lab() as lab:
        gone = lab.do(lambda session: deleting.delete_dataset(session, name, cascade=cascade))
    output.remark(f"Deleted {name}" + (f", and the experiments {', '.join(map(str, gone))}." if gone else "."))


def _print_stored(stored: "Stored", wants_json: bool) -> None:
    if wants_json:
        output.print_json(stored)
    else:
        output.print_paragraphs(stored.summary().paragraphs)


def _show(lab: "Lab", name: str, wants_json: bool) -> None:
    from humor_core.lab.browsing import overview
    from humor_core.render import reports

    found = lab.do(lambda session: overview.of_dataset(session, name))
    if wants_json:
        output.print_json(found)
        return
    say(": ".join(filter(None, [name, found.origin.credit])))
    output.print_paragraphs(map(reports.of_split, found.splits))
    for line in reports.of_dataset(found):
        say(line)
    for shortcut in found.shortcuts:
        say(f"Shortcut: {reports.of_shortcut(shortcut)}")
    for feature in found.features:
        say(reports.of_feature(feature))
        if feature.rating:
            say(reports.of_rating(feature.name, feature.rating))


COMMANDS = [datasets]
