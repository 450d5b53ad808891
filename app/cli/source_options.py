"""The flags that map a file onto a task. Each is a field of `Source`, and defaults to None."""

from typing import Annotated, Any

import typer


def _flag(name: str, metavar: str, about: str) -> Any:
    return typer.Option(name, metavar=metavar, help=about, show_default=False)


One = str | None
Many = list[str] | None

Files = Annotated[
    Many,
    typer.Argument(
        metavar="[FILE]...",
        help="Data files, patterns such as 'data/{subject}.csv', or a URL: one dataset.",
        show_default=False,
    ),
]
Sha256 = Annotated[One, _flag("--sha256", "HEX", "The file's checksum. A URL needs one.")]
Name = Annotated[One, _flag("--name", "NAME", "The dataset's name. Default: the file's stem.")]
Task = Annotated[One, _flag("--task", "TASK", "Needed unless the columns fit exactly one task.")]
Sheet = Annotated[One, _flag("--sheet", "NAME", "The sheet of a workbook, or list in a JSON file.")]
HeaderRow = Annotated[
    int | None, _flag("--header-row", "N", "The row of the column names; 0 if there is none.")
]
Encoding = Annotated[One, _flag("--encoding", "NAME", "If not Unicode or cp1252, as cp1251.")]
Decimal = Annotated[One, _flag("--decimal", ".|,", "The decimal mark, where 1,250 is ambiguous.")]
Subjects = Annotated[
    One, _flag("--subjects", "same|separate", "What one subject code in two files means.")
]
Unpivot = Annotated[
    One, _flag("--unpivot", "PATTERN", "Wide to long. Header parts become columns: '{a}_{b}'.")
]
Missing = Annotated[Many, _flag("--missing", "COL=VALUE", "A code that means no response.")]
Where = Annotated[Many, _flag("--where", "SQL", "Keep these rows: 'rt > 0.1 and rt < 1.65'.")]
Column = Annotated[
    Many, _flag("--column", "ROLE=NAME", "A header, else a SQL expression. ROLE= unmaps.")
]
Map = Annotated[Many, _flag("--map", "ROLE=A:1,B:0", "Recode labels.")]
Set = Annotated[Many, _flag("--set", "ROLE=VALUE", "A design constant that the file lacks.")]
RtUnit = Annotated[One, _flag("--rt-unit", "s|ms", "The unit of the times.")]
Stack = Annotated[
    One, _flag("--stack", "N|COL", "N rows in turn, or a run of one value of COL, are one trial.")
]
By = Annotated[
    Many, _flag("--by", "COL[,COL]", "The units. Default: the subject. '' pools everything.")
]
Model = Annotated[Many, _flag("--model", "SPEC", "Repeatable. Default: all the task's models.")]
Vary = Annotated[Many, _flag("--vary", "PARAM~COL", "In every model that has the parameter.")]
