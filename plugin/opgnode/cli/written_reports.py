"""`opgnode parse-reports` and `opgnode eval prose`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from opgnode.cli import figures, options, terminal
from opgnode.cli.terminal import complain, say, tracked
from opgnode.errors import OperatorError, TransientError, naming

_SendText = Annotated[bool, Option("--send-text", help="Let a model on another machine see the reports.")]
_Notation = Annotated[
    str | None, Option(help="How the reports number teeth: fdi, universal or palmer.", show_default="the settings'")
]


def parse_reports(
    archive: Annotated[Path, Argument(help="A folder of radiographs, with their reports as text, PDF or DICOM SR.")],
    out: options.ResumableOut,
    assessed: Annotated[
        list[str], Option(metavar="FIELD[=VALUE]", help="What these reports mention whenever it is there. Repeatable.")
    ],
    notation: _Notation = None,
    vlm_url: options.VlmUrl = None,
    vlm_model: options.VlmModel = None,
    send_text: _SendText = False,
    config: options.Config = None,
) -> None:
    """Turn written reports into a truth file for `eval` and `train`, with a language model."""
    from opgnode.tools.evaluation import parsed_reports
    from opgnode.tools.evaluation.archive import documents_in, pair
    from opgnode.tools.evaluation.truth import parse_kinds

    settings = options.settings_from(config, notation=notation, vlm=options.vlm(vlm_url, vlm_model))
    parser = parsed_reports.ReportParser(settings, out, may_send_text=send_text)
    with naming("--assessed", ValueError):
        kinds = parse_kinds(assessed)
    documents = documents_in(archive, complain)
    pairs = pair(documents, complain)
    if not pairs:
        raise OperatorError(f"{archive}: no report there has an image of its name or its study")
    parsed = parser.parse_all(tracked([report.file for _, report in pairs], "Parsing"), complain)
    labelled_by = f"parsed from written reports by the model {parser.model_name}"
    rows = [
        parsed_reports.truth_row(image, parsed[report.file], kinds, out) | {"labelled_by": labelled_by}
        for image, report in pairs
        if report.file in parsed
    ]
    parsed_reports.write_citations(out, parsed)
    parsed_reports.write_rows(out / "truth.jsonl", rows)
    reports = sum(document.is_report for document in documents)
    findings = sum(len(row["findings"]) for row in rows)
    say(f"{out / 'truth.jsonl'} has {len(rows)} of {reports} reports, with {findings} findings, {labelled_by}.")
    say(f"Check a sample against its sentences in {out / 'citations.jsonl'}.")
    raise Exit(1 if len(rows) < reports else 0)


def prose(
    truth: Annotated[Path, Argument(help="What readers found, as for `eval findings`.")],
    reports: Annotated[Path, Argument(help="A folder with a written report for each image, under that image's name.")],
    out: options.ResumableOut,
    assessed: options.Assessed = None,
    notation: _Notation = None,
    vlm_url: options.VlmUrl = None,
    vlm_model: options.VlmModel = None,
    send_text: _SendText = False,
    config: options.Config = None,
) -> None:
    """Score any system's written reports, which a language model first turns into triples."""
    from opgnode.pipeline.vlm.written_reports import parsable_kinds
    from opgnode.tools.evaluation import comparison, output, parsed_reports, result_files
    from opgnode.tools.evaluation.archive import documents_in
    from opgnode.tools.evaluation.truth import read_truth

    settings = options.settings_from(config, notation=notation, vlm=options.vlm(vlm_url, vlm_model))
    parser = parsed_reports.ReportParser(settings, out, may_send_text=send_text)
    parsable = set(parsable_kinds())
    cases = [replace(one, teeth=None, assessed=one.assessed & parsable) for one in read_truth(truth, assessed or ())]
    files = parsed_reports.reports_of(cases, documents_in(reports, complain))
    present = [file for file in files if file]
    parsed = parser.parse_all(tracked(present, "Parsing"), complain)
    parsed_reports.write_citations(out, parsed)
    if len(parsed) < len(present):
        raise TransientError(
            f"{len(present) - len(parsed)} reports were not parsed, so there is no score; run it again"
        )
    results = comparison.compare(cases, [parsed_reports.stated(parsed[file]) if file else None for file in files])
    rows = results.classes + results.steps
    result_files.write_figures(out, vars(results) | {"parser": parser.model_name}, rows)
    if rows:
        terminal.out.print(output.findings_table(rows), soft_wrap=False)
    say(f"Score {results.score or '-'}; false findings per case {results.false_per_case or '-'}.")
    say(f"{results.cases} cases; 95% intervals over images. The model {parser.model_name} parsed the reports.")
    figures.say_label_sources(results.labelled_by)
    figures.plot(out, rows)
    if results.unread:
        complain(f"{len(results.unread)} cases have no report and count as all missed, such as {results.unread[0]}")
        raise Exit(1)
