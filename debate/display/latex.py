"""Writes a LaTeX table that fits the width of its column. It needs only the package booktabs.

Only TeX knows the document's fonts and width, so the table measures itself. It takes a smaller font if its figures need
one, and puts each row's name on a line of its own if no room is left beside them.
"""

import re
import unicodedata
from collections.abc import Sequence

LETTERS = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "\0": "{}",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    "…": r"\dots{}",
}
# Grave, acute, circumflex, tilde, diaeresis, ring and cedilla, which pdflatex can set without another package.
ACCENTED = re.compile("[a-zA-Z][\u0300-\u0303\u0308\u030a\u0327]")
LONGEST_UNBROKEN = 14
TEMPLATE = r"""\begin{table}
\centering
\caption{<caption>}\smallskip
\def\stacked#1#2{\begin{tabular}[t]{@{}r@{}}#1\\{}#2\end{tabular}}
\def\wrapped#1{\parbox[t]{7em}{\raggedright#1\strut}}
\def\rows{%
\toprule
<header>
\midrule
<body>
\bottomrule}
% The rest fits those rows to the width of the column.
\setlength{\tabcolsep}{0.3em}
\def\named#1{}\def\namehead#1{}
\def\measure{\sbox0{\begin{tabular}{@{}<columns>@{}}\rows\end{tabular}}}
\footnotesize\let\smaller\scriptsize\measure
\ifdim\wd0>\linewidth \scriptsize\let\smaller\tiny\setlength{\tabcolsep}{0.2em}\measure\fi
\edef\room{\the\dimexpr\linewidth-\wd0\relax}
\ifdim\room>9em
\def\named#1{\parbox[t]{\room}{\raggedright#1\strut}}\def\namehead#1{#1}
\else
\def\named#1{\rlap{\parbox[t]{\linewidth}{\raggedright#1\strut}}\\}
\fi
\begin{tabular*}{\linewidth}{@{\extracolsep{\fill}}<columns>@{}}\rows\end{tabular*}
<notes>\end{table}
"""


def table(
    header: Sequence[str], body: Sequence[Sequence[str]], is_text: Sequence[bool], caption: str, notes: Sequence[str]
) -> str:
    """Returns the table's LaTeX. The first column names the rows, and `is_text` marks the columns that hold words."""
    rows = []
    for name, *cells in body:
        shown = [wrapped(cell) if text else figure(cell) for cell, text in zip(cells, is_text[1:], strict=True)]
        rows.append(line([rf"\named{{{breakable(name)}}}", *shown]))
    parts = {
        "caption": breakable(caption),
        "header": line([rf"\namehead{{{escaped(header[0])}}}", *map(heading, header[1:])]),
        "body": "\n\\addlinespace[0.3em]\n".join(rows),
        "columns": "".join("l" if text else "r" for text in is_text),
        "notes": "\n".join([r"\par\smallskip\raggedright", *map(breakable, notes), ""]) if notes else "",
    }
    return re.sub(r"<(\w+)>", lambda found: parts[found[1]], TEMPLATE)


def line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def heading(text: str) -> str:
    first, _, second = escaped(text).partition(" ")
    return rf"\stacked{{{first}}}{{{second}}}" if second else first


def wrapped(text: str) -> str:
    return rf"\wrapped{{{breakable(text)}}}"


def figure(text: str) -> str:
    """Sets a figure, with its interval under it."""
    value, _, rest = escaped(text).partition(" ")
    return rf"\stacked{{{value}}}{{\smaller{{}}{rest}}}" if rest else value


def breakable(text: str) -> str:
    """Escapes a text, and lets a line end inside a long word such as a model's name."""
    words = []
    for word in text.split(" "):
        pieces = re.findall(r".{1,8}?[-/_:=,.]|.{1,8}", word) if len(word) > LONGEST_UNBROKEN else [word]
        words.append(r"\allowbreak{}".join(map(escaped, pieces)))
    return " ".join(words)


def escaped(text: str) -> str:
    apart = re.sub("-(?=-)", "-\0", text)  # two hyphens would be set as a dash
    return "".join(LETTERS.get(letter) or settable(letter) for letter in apart)


def settable(letter: str) -> str:
    """Returns a letter as it is, or as its code point if pdflatex could not set it."""
    is_known = letter.isascii() or ACCENTED.fullmatch(unicodedata.normalize("NFD", letter))
    return letter if is_known else rf"\allowbreak(U+{ord(letter):04X})"
