"""Provides what all commands share: safe terminal output, the common flags and the exit statuses."""

import io
import logging
import os
import re
import signal
import sys
from pathlib import Path
from typing import Any

import click

from arc.errors import InputError

# This matches control characters other than newline and tab, direction overrides and lone surrogates.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
CONTEXT: dict[str, Any] = {"help_option_names": ["-h", "--help"], "max_content_width": 120}
DEFAULT_OUT = "runs"
PATH = click.Path(path_type=Path)

version_option = click.version_option(package_name="arc-debate", message="%(package)s %(version)s")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
price_option = click.option("--price", metavar="IN,OUT", help="Count costs at this price per million tokens.")
verdict_option = click.option(
    "--verdict", metavar="vote|verified|confidence|FILE.py:NAME", help="Rank the stored answers by this verdict."
)
where_option = click.option(
    "--where", multiple=True, metavar="COLUMN=VALUE", help="Keep only matching runs, as in agents=2,3; may be repeated."
)
out_option = click.option(
    "--out", type=PATH, default=DEFAULT_OUT, metavar="DIR", show_default=True, help="The store's folder, or a bundle."
)


def printable(text: str) -> str:
    """Replaces the characters that could control a terminal by their escape sequences."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(message: str) -> None:
    """Prints a message as one line on standard error."""
    print(printable(" ".join(message.split())), file=sys.stderr, flush=True)


class Notices(logging.Handler):
    """Prints each log message as one line on standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def exit_status(command: click.Command, after_interrupt: str = "") -> int:
    """Runs a command on the process's arguments and returns its exit status.

    An error that a user can cause is printed as one line, without a traceback. On Ctrl-C, `after_interrupt` is
    printed after the word "Interrupted."
    """
    for package in ("arc", "debate", "sandbox"):
        logging.getLogger(package).handlers = [Notices()]
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # Shells start background jobs with SIGINT ignored, which would disable the SIGTERM handler above.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A model may write characters that the terminal cannot encode.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = command.main(standalone_mode=False)
        sys.stdout.flush()
        return int(status or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except click.ClickException as error:
        say(f"error: {error.format_message().removesuffix('.')} (see --help)")
        return 2
    except (InputError, OSError) as error:
        say(f"error: {error}")
        return 2
    except MemoryError:
        say("error: out of memory")
        return 1
    except (KeyboardInterrupt, click.Abort):
        say(f"Interrupted. {after_interrupt}")
        return 130
