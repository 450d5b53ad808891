"""The differences between two runs as text, Markdown or JSON."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict

from deciban.core.results import SATURATED
from deciban.serialising import printable
from deciban.storage.differences import DatasetChange, Differences, Refits
from deciban.tables import counted, format_data_loss, p_value


def as_json(found: Differences) -> str:
    flags = {"changed": found.changed, "conclusions_changed": found.conclusions_changed}
    return json.dumps(flags | asdict(found), indent=2)


def as_text(found: Differences) -> str:
    lines = [title(found)]
    for heading, items in sections(found):
        lines += ["", heading, *(f"  {item}" for item in items)]
    return "\n".join(map(printable, lines))


def as_markdown(found: Differences) -> str:
    def literal(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|~#&!@$])", r"\\\1", printable(text.replace("\n", " ")))

    lines = [f"## {title(found)}"]
    for heading, items in sections(found):
        lines += ["", f"### {literal(heading)}", "", *(f"- {literal(item)}" for item in items)]
    return "\n".join(lines)


FORMATS: dict[str, Callable[[Differences], str]] = {
    "text": as_text,
    "markdown": as_markdown,
    "json": as_json,
}


def title(found: Differences) -> str:
    start = f"run {found.before}" if found.before else "an empty database"
    outcome = "results changed" if found.changed else "no result changed"
    return f"From {start} to run {found.after}: {outcome}"


def sections(found: Differences) -> Iterator[tuple[str, list[str]]]:
    if found.new_problems:
        yield "New problems", found.new_problems
    for change in found.datasets:
        why = f" (cause: {', '.join(change.causes)})" if change.causes else ""
        yield change.dataset + why, list(_items(change))


def _items(change: DatasetChange) -> Iterator[str]:
    if change.data_loss:
        yield f"Data: {format_data_loss(change.data_loss)}"
    if change.winners_before != change.winners_after:
        old, new = (
            " and ".join(w) or "none" for w in (change.winners_before, change.winners_after)
        )
        yield f"Winner: was {old}, now {new}"
    for test in change.verdicts:
        what = f"{test.null_model} against {test.alt_model}"
        what = f"Fit of {test.null_model}" if test.alt_model == SATURATED else what
        old, new = (f" (p {p_value(p)})" * (p is not None) for p in (test.p_before, test.p_after))
        yield f"{what}: was {test.before}{old}, now {test.after}{new}"
    for failure in change.new_failures:
        units = failure.units
        where = f"unit {units[0]}" if len(units) == 1 else counted(len(units), "unit")
        status = failure.status.replace("_", " ")
        yield f"New failure: {failure.model} {status} in {where}: {failure.message}"
    yield from map(_refits, change.models)


def _refits(refits: Refits) -> str:
    counts = {"added": refits.n_added, "removed": refits.n_removed, "refitted": refits.n_refitted}
    parts = [f"{counted(n, 'unit')} {what}" for what, n in counts.items() if n]
    if refits.n_changed:
        parts.append(f"{refits.n_changed:,} changed, log-likelihood {refits.loglik_change:+,.3f}")
    elif refits.n_refitted:
        parts.append("with the same results")
    return f"{refits.model}: {', '.join(parts)} ({', '.join(refits.causes)})"
