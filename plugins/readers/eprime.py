"""E-Prime's run log: the .txt file that E-Run writes beside each .edat file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from deciban import InputError, ReadOptions
from deciban.plugins.readers.tables import is_requested, make_text_table

_START = re.compile(r"^[ \t]*\*\*\* (Header|LogFrame) Start \*\*\*", re.MULTILINE)
_END = re.compile(r"\*\*\* (Header|LogFrame) End \*\*\*")
_LEVEL_NAMES = {1: "Session", 2: "Block", 3: "Trial", 4: "SubTrial"}
_RESPONSE_SUFFIXES = (".RT", ".ACC", ".RESP")


@dataclass
class _Frame:
    """One run of a procedure. Level 1 is the session, and a deeper level is nested in it."""

    level: int
    line_number: int
    is_header: bool = False
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["_Frame"] = field(default_factory=list)


def is_eprime_log(sample: str) -> bool:
    return bool(_START.search(sample))


def read_eprime_log(lines: Iterable[str], options: ReadOptions) -> pl.DataFrame:
    """A row for each innermost frame, with the attributes of the frames that enclose it."""
    frames = list(_parse_frames(lines))
    row_level = _choose_row_level(frames, options)
    if any(frame.level > row_level for frame in frames):
        options.add_note(
            f"frames below level {row_level} are left out, since the responses are at that level"
        )
    levels_by_name = defaultdict(set)
    for frame in frames:
        for name in frame.attributes if frame.level <= row_level else ():
            levels_by_name[name].add(frame.level)

    def make_rows(frame: _Frame, inherited: dict[str, str]) -> Iterator[tuple[int, dict[str, str]]]:
        # As in E-DataAid, a name that occurs at several levels is given the level's name.
        suffix = f"[{_LEVEL_NAMES.get(frame.level, f'LogLevel{frame.level}')}]"
        row = inherited | {
            name + suffix if len(levels_by_name[name]) > 1 else name: value
            for name, value in frame.attributes.items()
        }
        children = [child for child in frame.children if child.level <= row_level]
        for child in children:
            yield from make_rows(child, row)
        if not children and (frame.level > 1 or row_level == 1):
            yield frame.line_number, row

    sessions = _nest_frames(frames)
    return make_text_table([row for session in sessions for row in make_rows(session, {})])


def _parse_frames(lines: Iterable[str]) -> Iterator[_Frame]:
    frame, level, last_line = None, None, (0, "")
    for number, line in enumerate(lines, start=1):
        content = line.strip().lstrip("\ufeff")
        name, colon, value = content.partition(":")
        if start := _START.match(content):
            if frame:
                break
            is_header = start[1] == "Header"
            indentation = len(line) - len(line.lstrip("\t"))
            frame = _Frame(1 if is_header else level or indentation + 1, number, is_header)
        elif frame and _END.match(content):
            yield frame
            frame, level = None, None
        elif frame and colon and name != "LevelName":
            frame.attributes[name.strip()] = value.strip()
        elif name == "Level" and value.strip().isdecimal():
            level = int(value)
        last_line = (number, content) if content else last_line
    if frame or level or (last_line[1] and "Level:".startswith(last_line[1])):
        row = frame.line_number if frame else last_line[0]
        raise InputError(
            f"the E-Prime frame at row {row} is cut short: it has no end marker. Copy the file "
            "again, or, if the session was aborted there, delete that frame"
        )


def _choose_row_level(frames: list[_Frame], options: ReadOptions) -> int:
    """The deepest level with a response. Rows for deeper frames would repeat each response."""
    responses = {
        (frame.level, name)
        for frame in frames
        for name, value in frame.attributes.items()
        if name.endswith(_RESPONSE_SUFFIXES) and value not in ("", "0")
    }
    requested = [level for level, name in responses if is_requested(name, options)]
    response_levels = [level for level, _ in responses if level > 1]
    return max(requested or response_levels or [frame.level for frame in frames])


def _nest_frames(frames: list[_Frame]) -> list[_Frame]:
    """The sessions. A frame is logged when it ends, so it follows the frames that it encloses."""
    sessions: list[_Frame] = []
    for frame in frames:
        if frame.is_header or not sessions:
            sessions.append(_Frame(1, frame.line_number))
        session = sessions[-1]
        if frame.level == 1:
            session.attributes |= frame.attributes
            continue
        while session.children and session.children[-1].level > frame.level:
            frame.children.append(session.children.pop())
        frame.children.reverse()
        session.children.append(frame)
    return sessions
