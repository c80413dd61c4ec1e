"""`humor experiments import` and `rerun`."""

from pathlib import Path

import click

from humor_core.cli import output
from humor_core.cli.experiments import conclude, id_argument, no_wait_option, print_result


@click.command("import")
@click.argument("file", type=output.EXISTING_FILE)
@click.option("--name", help="For the study's dataset, if its own name is taken here.")
@output.as_json
def import_(file: Path, name: str | None, wants_json: bool) -> None:
    """Open a study that `export --with-data` wrote, with no training, and print its table."""
    from humor_core.cli import waiting
    from humor_core.lab.results import results
    from humor_core.lab.studies import importing

    with file.open("rb") as content:
        wanted = importing.StudyFile(upload=importing.receive(content, file.name), name=name)
    with waiting.lab("cpu") as lab:
        opened = lab.job(importing.IMPORT_STUDY, lambda session: importing.request(session, wanted))
        result = lab.do(lambda session: results.result(session, opened.experiment))
    output.remark("\n".join(opened.summary().paragraphs[0]))
    print_result(result, wants_json)


@click.command()
@id_argument
@no_wait_option
@output.as_json
def rerun(experiment_id: int, no_wait: bool, wants_json: bool) -> None:
    """Run an experiment's pinned spec again, as a new experiment."""
    from humor_core.cli import waiting
    from humor_core.lab.experiments.submit import submission

    with waiting.lab() as lab:
        conclude(
            lab,
            lab.request_experiment(lambda session: submission.rerun(session, experiment_id, paths=True).id),
            no_wait,
            wants_json,
        )


COMMANDS = [import_, rerun]
