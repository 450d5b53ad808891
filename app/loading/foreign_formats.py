"""Naming a file that no reader can turn into a table, or whose ending does not fit its format."""

import re
from dataclasses import dataclass

_PREFIX_BYTES = 2048


@dataclass(frozen=True)
class ForeignFormat:
    description: str
    remedy: str
    suffixes: tuple[str, ...] = ()
    signature: bytes | None = None
    """A regular expression for the start of the file."""


_EXPORT = "Export the trials as CSV"
_FORMATS = (
    ForeignFormat(
        "a Git LFS pointer, not the data",
        "Run `git lfs pull`, or download the file itself",
        signature=rb"version https://git-lfs\.github\.com/spec/",
    ),
    ForeignFormat(
        "a git-annex pointer, not the data",
        "Run `datalad get` or `git annex get`",
        signature=rb"(?:\.\./)*(?:\.git)?/annex/objects/",
    ),
    ForeignFormat(
        "an HTML page, such as an error, login or preview page",
        "Download the raw file instead",
        (".html", ".htm"),
        rb"(?is)(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*"
        rb"<(?:!doctype html|html|head)\b",
    ),
    ForeignFormat("an XML document", _EXPORT, (".xml",), rb"(?:\xef\xbb\xbf)?\s*<\?xml "),
    ForeignFormat(
        "a PsychoPy .psydat file, a Python pickle, which is not read because loading it runs code",
        "Use the .csv file that PsychoPy saved beside it",
        (".psydat",),
    ),
    ForeignFormat(
        "a Python pickle, which is not read because loading it runs code",
        _EXPORT,
        (".pkl", ".pickle", ".joblib"),
        rb"\x80[\x02-\x05]|\([dl]p\d+\r?\n|ccopy_reg\r?\n",
    ),
    ForeignFormat(
        "a PsychoPy event log",
        "Use the .csv file that PsychoPy saved beside it",
        signature=rb"\d+\.\d+ ?\t(?:EXP|DATA|INFO|WARNING|DEBUG|ERROR) ?\t",
    ),
    ForeignFormat(
        "a binary E-Prime data file",
        "Use the .txt log beside it, or export it from E-DataAid as text",
        (".edat", ".edat2", ".edat3", ".emrg", ".emrg2", ".emrg3"),
    ),
    ForeignFormat(
        "an experiment's definition, not its results",
        "Use the data file that the experiment wrote",
        (".psyexp", ".osexp", ".es", ".es2", ".es3", ".ebs", ".ebs2", ".ebs3", ".jzip", ".iqx"),
    ),
    ForeignFormat(
        "source code",
        "Use the data file that it wrote",
        (".py", ".ipynb", ".m", ".r", ".rmd", ".js", ".sps"),
    ),
    ForeignFormat("a PDF document", _EXPORT, (".pdf",), rb"%PDF-"),
    ForeignFormat("a word-processor document", _EXPORT, (".doc", ".docx", ".odt"), rb"\{\\rtf"),
    ForeignFormat(
        "an image", _EXPORT, (".png", ".jpg", ".jpeg"), rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a"
    ),
    ForeignFormat("a Stata data file", _EXPORT, (".dta",), rb"<stata_dta>"),
    ForeignFormat("a SAS data file", _EXPORT, (".sas7bdat", ".xpt")),
    ForeignFormat("a JASP or jamovi file", _EXPORT, (".jasp", ".omv")),
    ForeignFormat("a NumPy array file", _EXPORT, (".npy", ".npz"), rb"\x93NUMPY"),
    ForeignFormat("an HDF5 file", _EXPORT, (".h5", ".hdf5", ".nwb"), rb"\x89HDF\r\n"),
    ForeignFormat("an Arrow (Feather) file", _EXPORT, (".feather", ".arrow"), rb"ARROW1\x00"),
    ForeignFormat("an SQLite database", _EXPORT, signature=rb"SQLite format 3\x00"),
    ForeignFormat("an eye-tracker or EEG recording", _EXPORT, (".edf", ".bdf")),
    ForeignFormat(
        "an Octave text file",
        "Save it again with save('-v7', ...)",
        signature=rb"# Created by Octave",
    ),
    ForeignFormat(
        "an archive that is not read",
        "Unpack it first",
        (".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz", ".zst"),
        rb"7z\xbc\xaf|Rar!\x1a",
    ),
)
# These have a reader, which is chosen by the file's ending.
_MISNAMED_FORMATS = (
    ForeignFormat(
        "a zip archive or an Excel workbook", "", (".zip", ".xlsx", ".xlsm", ".ods"), rb"PK\x03\x04"
    ),
    ForeignFormat("gzip data or an R file", "", (".gz", ".rds", ".rdata", ".rda"), rb"\x1f\x8b"),
    ForeignFormat(
        "an old Excel workbook or another Office file", "", (".xls",), rb"\xd0\xcf\x11\xe0"
    ),
    ForeignFormat("a MATLAB file", "", (".mat",), rb"MATLAB \d\.\d MAT-file"),
    ForeignFormat("an SPSS file", "", (".sav", ".zsav"), rb"\$FL[23]"),
    ForeignFormat("a Parquet file", "", (".parquet", ".pq"), rb"PAR1\x15"),
)


def describe_foreign_format(
    file_name: str, data: bytes, include_misnamed: bool = True
) -> str | None:
    """An error message that says what the file is, if its ending or its first bytes tell."""
    name = file_name.lower().removesuffix(".gz")

    def has_signature(candidate: ForeignFormat) -> bool:
        return bool(candidate.signature and re.match(candidate.signature, data[:_PREFIX_BYTES]))

    for candidate in _FORMATS:
        if name.endswith(candidate.suffixes) or has_signature(candidate):
            return f"it is {candidate.description}. {candidate.remedy}"
    for candidate in _MISNAMED_FORMATS if include_misnamed else ():
        if has_signature(candidate) and not name.endswith(candidate.suffixes):
            endings = " or ".join(candidate.suffixes[:2])
            return f"it is {candidate.description} under another name. Give it the ending {endings}"
    return None
