"""`study create`, `study serve` and `study analyse`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from unstained.cli import flags
from unstained.cli.access import AccessFlags
from unstained.cli.output import DONE, SOME_FAILED, progress, warn
from unstained.errors import InputError
from unstained.formats.atomic import prepare_folder, write_text

if TYPE_CHECKING:
    from unstained.panels import Table

app = App(name="study", help="Run and analyse a blinded reader study.")

Several = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Normal = Annotated[str, Parameter(help="The diagnoses that are not lesional, if no column says so, as A,B.")]
Standard = Annotated[
    str | None, Parameter(help="The arm that is the standard of care, unless it is called H&E.")
]
_LOOPBACK = AccessFlags()
_OUTPUTS = ("report.html", "table.csv", "figures.csv", "metrics.json", "answers.csv")


@app.command(sort_key=0)
def create(
    cases: Path,
    /,
    *,
    readers: Annotated[list[str], Parameter(consume_multiple=True)],
    out: flags.Out,
    title: str = "Reader study",
    choices: Several = None,
    washout_days: float = 0,
    margin: float = 0.1,
    arms: str = "",
    standard: Standard = None,
    normal: Normal = "normal",
    render: Several = None,
    channels: flags.Channels = None,
    keep_vignettes: bool = False,
    address: str = f"http://{_LOOPBACK.host}:{_LOOPBACK.port}",
    seed: int | None = None,
) -> None:
    """Make a study, with a private link and a random order for each reader.

    Args:
        cases: A sheet of case, diagnosis, lesional, grade, vignette, and a column of images for each arm.
        readers: Their codes, as A,B,C, or how many there are.
        title: What readers see above each image.
        choices: The diagnoses to choose from. Without these, readers answer in free text.
        washout_days: The rest between a reader's two sessions.
        margin: How much lower an accuracy still counts as not inferior. It is fixed now.
        arms: The two columns of images, as A,B, if others hold paths too.
        render: Draw an arm's raw images as a modality does, as ARM=srh.
        keep_vignettes: Allow a vignette to name its case's diagnosis, as the history of a recurrence may.
        address: Where readers will find the server.
        seed: Makes the orders repeatable. By default they cannot be guessed.
    """
    from unstained.formats.tables import write_csv
    from unstained.study.cases import read_cases
    from unstained.study.creation import MOST_READERS, Protocol, create_study
    from unstained.study.organiser import links

    codes = flags.names(",".join(readers))
    if len(codes) == 1 and codes[0].isdecimal():
        codes = [f"R{number + 1}" for number in range(min(int(codes[0]), MOST_READERS + 1))]
    offered = flags.names(choices[0]) if choices and len(choices) == 1 else choices or []
    drawn = flags.settings_from(render)
    protocol = Protocol(
        codes, title, standard, offered, washout_days, margin, seed, drawn, channels, keep_vignettes
    )
    read = read_cases(cases, flags.names(normal), flags.names(arms))
    with progress() as report:
        table = links(create_study(read, protocol, out, report), address)
    write_csv(out / "links.csv", ["reader", "link"], ([row[0], row[-1]] for row in table.rows))
    lesional = sum(case.truth.lesional == "lesional" for case in read)
    graded = sum(bool(case.truth.grade) for case in read)
    warn(f"{len(read)} cases ({lesional} lesional, {graded} graded). Give each reader only their own link.")
    _print(table)


@app.command(sort_key=1)
def serve(study: Path, /, *, where: AccessFlags = _LOOPBACK) -> None:
    """Show the study to its readers, until interrupted. Each answer is saved as it is given.

    Args:
        study: The folder that `study create` made.
    """
    from unstained.study.database import open_study
    from unstained.study.organiser import check_pictures, is_link, links

    access, database = where.access(), open_study(study)
    check_pictures(database)

    from unstained.web import server
    from unstained.web.study.pages import add_pages

    def announce(address: str) -> None:
        print(address)
        _print(links(database, address))

    add_pages(database)
    server.serve(access, "Reader study", announce, invites=lambda path: is_link(database, path))


@app.command(sort_key=2)
def analyse(
    study: Path,
    /,
    *,
    out: Path | None = None,
    mapping: Path | None = None,
    verdicts: Path | None = None,
    cases: Path | None = None,
    standard: Standard = None,
    normal: Normal = "normal",
    margin: float | None = None,
    overwrite: flags.Overwrite = False,
) -> int:
    """Give accuracy, kappas and the non-inferiority test, for each reader and level.

    Args:
        study: A study's folder, or a sheet of reader, case, arm, lesional, grade and diagnosis.
        out: Write the report and tables in this folder.
        mapping: A sheet of answer and diagnosis, which turns free text into classes.
        verdicts: A model's, to enter as one more reader: `diagnose --json` lines, or a specimens.csv.
        cases: The sheet of cases, if the sheet of answers has no true_diagnosis column.
        margin: By default the study's own, or else 0.1.
    """
    from unstained.formats.tables import write_csv
    from unstained.study import database, organiser, report, results, tables
    from unstained.study.coding import read_mapping
    from unstained.study.model_reader import read_verdicts
    from unstained.study.responses import read_responses

    ours = database.open_study(study) if study.is_dir() or study.suffix == ".sqlite" else None
    if ours and (cases or standard):
        raise InputError("A study's truth and standard arm are fixed. To vary them, analyse its answers.csv.")
    if out:
        prepare_folder(out, _OUTPUTS[: None if ours else -1], overwrite=overwrite)
    responses = (
        organiser.responses_of(ours) if ours else read_responses(study, cases, flags.names(normal), standard)
    )
    meanings = read_mapping(mapping) if mapping else {}
    of_model = read_verdicts(verdicts, responses) if verdicts else None
    found = results.analyse(
        responses, mapping=meanings, verdicts=of_model, normal=flags.names(normal), margin=margin
    )
    table = report.summary_table(found)
    print(
        report.headline(found),
        *report.conclusion(found),
        *(f"! {one}" for one in found.warnings),
        "",
        sep="\n",
    )
    _print(table)
    if out:
        write_text(out / "report.html", report.study_page(found).html())
        write_csv(out / "table.csv", table.columns, table.rows)
        tables.write_figures(found, out)
        if ours:
            answers = organiser.answer_table(ours)
            write_csv(out / "answers.csv", answers.columns, answers.rows)
        warn(f"Report: {out / 'report.html'}")
    if found.unmapped:
        _ask_for_mapping(found.unmapped, out and tables.draft_mapping(found, meanings, out))
    return SOME_FAILED if found.unmapped else DONE


def _ask_for_mapping(unmapped: Sequence[str], draft: Path | None) -> None:
    from unstained.formats.stored_file import some_of

    examples = some_of([repr(text) for text in unmapped])
    step = f"Give each its class in {draft}" if draft else "Use --out for a sheet on which to map them"
    warn(f"These answers name no class: {examples}. {step}, and pass it as --mapping.")


def _print(table: "Table") -> None:
    rows = [[str(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip(), flush=True)
