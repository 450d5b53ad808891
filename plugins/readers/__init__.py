"""The built-in file formats, and the conventions of the programs that write them."""

from deciban import Program, Reader, hookimpl
from deciban.plugins.readers.delimited import DelimitedText
from deciban.plugins.readers.matlab import Matlab
from deciban.plugins.readers.parquet import Parquet
from deciban.plugins.readers.programs import PROGRAMS
from deciban.plugins.readers.r_data import RData
from deciban.plugins.readers.records import Json
from deciban.plugins.readers.spss import Spss
from deciban.plugins.readers.workbook import Workbook


@hookimpl
def deciban_readers() -> list[Reader]:
    return [DelimitedText(), Workbook(), Parquet(), Json(), Matlab(), RData(), Spss()]


@hookimpl
def deciban_programs() -> list[Program]:
    return PROGRAMS
