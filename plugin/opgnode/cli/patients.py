"""`opgnode patients`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, confirm

from opgnode.cli import options
from opgnode.cli.tables import print_rows
from opgnode.cli.terminal import say
from opgnode.errors import OperatorError, in_english

app = Typer(no_args_is_help=True, help="Find, export, reassign and erase what the node holds of a patient.")

_JobIds = Annotated[list[int], Argument(metavar="JOB...", help="As `opgnode patients find` lists them.")]


@app.command()
def find(
    words: Annotated[list[str], Argument(help="A name, a patient ID or an accession number.")],
    as_json: options.Json = False,
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """List every job that may be a patient's, and where it was sent."""
    from opgnode.access.audit import OPERATOR
    from opgnode.jobs import rights

    records = rights.find(options.open_node(config, data_dir), OPERATOR, " ".join(words))
    print_rows(map(rights.facts_of, records), as_json=as_json)


@app.command()
def export(
    job_ids: _JobIds,
    out: Annotated[Path, Option(metavar="FILE", help="A new zip file.")],
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """Write every file and record of these jobs into a zip."""
    from opgnode.access.audit import OPERATOR
    from opgnode.jobs import rights

    node = options.open_node(config, data_dir)
    records = rights.records_for(node, OPERATOR, job_ids)
    with out.open("xb") as file:
        rights.export(node, OPERATOR, records, file)
    say(f"{len(records)} jobs are in {out}")


@app.command()
def reassign(
    job_id: Annotated[int, Argument(metavar="JOB")],
    patient_id: Annotated[str, Option(help="The right patient's ID.")],
    family: Annotated[str, Option(help="Their family name.")] = "",
    given: Annotated[str, Option(help="Their given name.")] = "",
    born: Annotated[str, Option(metavar="YYYY-MM-DD", help="Their birth date.")] = "",
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """Take a study's results back, and have its image read for another patient."""
    from pydantic import ValidationError

    from opgnode.access.audit import OPERATOR
    from opgnode.intake.stated_patient import StatedPatient, bad_fields
    from opgnode.jobs import rights

    try:
        patient = StatedPatient.model_validate({"id": patient_id, "family": family, "given": given, "born": born})
    except ValidationError as error:
        raise OperatorError(f"the patient has a bad {bad_fields(error)}") from None
    node = options.open_node(config, data_dir)
    (record,) = rights.records_for(node, OPERATOR, [job_id])
    say(in_english(rights.reassign_job(node, OPERATOR, record, patient)))


@app.command()
def erase(
    job_ids: _JobIds,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """Remove these jobs' names, images and reports for good. What was sent stays where it is."""
    from opgnode.access.audit import OPERATOR
    from opgnode.jobs import erasure, rights

    node = options.open_node(config, data_dir)
    records = rights.with_earlier(node, OPERATOR, job_ids)
    erasure.require_erasable(node, [record.job.id for record in records])
    print_rows(map(rights.facts_of, records), as_json=False)
    if not yes:
        confirm("These may be the only copies, and what was sent can no longer be withdrawn. Erase them?", abort=True)
    erasure.erase(node, OPERATOR, records)
    say(in_english(rights.remaining_copies(records)))
