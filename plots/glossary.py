"""The glossary's entries for the methods of a report. page/terms.js has the terms that all reports share."""

from collections.abc import Iterable

from debate import labels
from debate.analysis.result import Result
from debate.protocols.method import function_of, summary_of
from debate.settings.catalogue import LIBRARY

UNSHIPPED = "A protocol that does not come with arc-debate."


def method_terms(results: Iterable[Result]) -> dict[str, str]:
    """Describes each method in the words of its own docstring. A user's code is never loaded to write a report."""
    protocols = sorted({result.settings["protocol"] for result in results})
    return {
        labels.method_name(name): summary_of(function_of(name)) if name in LIBRARY else UNSHIPPED for name in protocols
    }
