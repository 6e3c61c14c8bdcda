"""The functions with which users can put runs and numbers into words, as `debate.labels`."""

from debate.display.names import (
    arm_title,
    full_titles,
    metric_meaning,
    metric_title,
    names,
    rescored,
    skipped_mark,
    title,
    trained_mark,
)
from debate.display.phrases import as_text, percent, percent_interval, percent_with_interval, points
from debate.protocols.control import arm_name
from debate.protocols.method import method_name
from debate.store.spec import flat, varying

__all__ = [
    "arm_name",
    "arm_title",
    "as_text",
    "flat",
    "full_titles",
    "method_name",
    "metric_meaning",
    "metric_title",
    "names",
    "percent",
    "percent_interval",
    "percent_with_interval",
    "points",
    "rescored",
    "skipped_mark",
    "title",
    "trained_mark",
    "varying",
]
