"""Writes the report, which is one HTML file. The debates of a large report go into a folder beside that file."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from arc.metrics import METRICS
from arc.outputs import drafts
from arc.terminal import say
from debate.analysis.comparison import Comparison
from debate.analysis.result import Result
from debate.analysis.search_result import SearchResult
from debate.display.documents import as_data
from debate.display.names import metric_meaning
from debate.display.phrases import capitalised
from debate.display.search_sections import answer_of_search, race_section
from debate.reading.runs import Runs
from plots.chart import Chart
from plots.glossary import method_terms
from plots.overview import Choices, Overview
from plots.packing import PackedDebates, pack
from plots.race import name_of_race
from plots.run_page import run_view

PAGE = Path(__file__).with_name("page")
SCRIPTS = "dom address unpack tables terms grid graph scatter overview run tasks compare dialogs debate app".split()


def write_report(
    runs: Runs,
    results: Sequence[Result],
    effects: Mapping[str, Comparison],
    choices: Choices,
    charts: Iterable[Chart],
    folder: Path,
    searches: Sequence[SearchResult] = (),
) -> Path:
    """Writes the report of these results into a folder, and returns the path of the file to open."""
    overview, debates = Overview(runs, results, effects, choices), PackedDebates(folder)
    own = {result.run: result for result in results}  # the overview's are corrected for its rows
    index = overview.as_dict()
    views = []
    for run in (result.run for result in overview.results):
        cases = overview.kept_cases.pop(run, None) or runs.transcripts(own[run])
        view = run_view(runs, own[run], cases, overview.effects.get(run), debates)
        views.append(view | {"title": overview.titles[run], "letter": overview.letters[run]})
    index |= {
        "runs": views,
        "parts": debates.finish(),
        "searches": list(map(search_view, searches)),
        "figures": list(map(figure, charts)),
        "methods": method_terms(results),
        "metrics": {metric: f"{capitalised(metric_meaning(metric))}." for metric in METRICS},
    }

    script = "\n".join((PAGE / f"{name}.js").read_text(encoding="utf-8") for name in SCRIPTS)
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    head = (PAGE / "report.html").read_text(encoding="utf-8").replace("SCRIPT_HASH", allowed)
    path = folder / "report.html"
    with drafts() as draft_of, draft_of(path).open("w", encoding="utf-8", newline="\n") as file:
        file.write(head.replace("/* STYLE */", (PAGE / "report.css").read_text(encoding="utf-8")))
        # The script stands before the debates, so that the overview shows while the browser is still reading them.
        file.write(f'<script type="text/plain" id="index">{pack(index)}</script>\n<script>{script}</script>\n')
        file.writelines(debates.inline_elements())
    debates.remove_older_parts()
    if debates.needs_folder:
        say(f"The transcripts are too large for one file, so they are in {debates.folder}. Keep it beside {path.name}.")
    return path


def search_view(search: SearchResult) -> dict[str, Any]:
    """Returns a search for the overview: its answer, its table, and the name of its figure."""
    section, (lead, *details) = race_section(search), answer_of_search(search)
    table = as_data(section._replace(title="Where each candidate left the race", notes=section.notes[:-1]))
    answer = {"title": section.title, "lead": lead, "details": " ".join(details)}
    return answer | {"table": table, "test": search.test and search.test.run, "figure": name_of_race(search)}


def figure(chart: Chart) -> dict[str, Any]:
    """Returns a figure with its caption. Its size is included, so that the page does not move when it appears."""
    size = [round(100 * inches) for inches in chart.figure.get_size_inches()]
    return as_data(chart.section) | {"name": chart.name, "run": chart.run, "size": size, "svg": chart.in_both_themes()}
