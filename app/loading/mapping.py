"""The mapping options, applied in their order to a table that has been read."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from deciban.core.dataset import Dataset, RowCounts
from deciban.core.errors import InputError
from deciban.core.rows import as_labels, replaced
from deciban.core.task import STANDARD_ROLES, Task
from deciban.core.validation import missing_roles, observation_roles
from deciban.loading import (
    candidates,
    cells,
    coding,
    columns,
    plausibility,
    roles,
    sql,
    subjects,
    trial_rows,
    vectors,
)
from deciban.loading.advice import format_column_option, refuse_cells
from deciban.loading.binary_roles import decode_binary_roles
from deciban.loading.event_filters import refuse_other_events
from deciban.loading.headers import PLACE, find, key, listed, quoted, require
from deciban.loading.key_presses import align_key_presses
from deciban.loading.missing_roles import make_missing_roles_error
from deciban.loading.reading import Contents
from deciban.loading.repeated_rows import refuse_repeated_rows
from deciban.loading.role_column import RoleColumn
from deciban.loading.source import Source
from deciban.loading.unpivoting import Unpivoted
from deciban.loading.vocabulary import IDENTIFIERS, Vocabulary, get_identifier_keys


class Mapper:
    """``table`` starts with the file's own columns, and ends with the roles."""

    def __init__(
        self,
        source: Source,
        task: Task,
        contents: Contents,
        wide: Unpivoted | None,
        vocabulary: Vocabulary,
    ):
        self.source, self.task, self.contents, self.wide = source, task, contents, wide
        self.table, self.mark, self.vocabulary = contents.table, contents.mark, vocabulary
        self.identifiers = get_identifier_keys(source, vocabulary.programs)
        self.rows = RowCounts(not_a_trial=contents.not_a_trial)
        self.notes = list(contents.notes)
        self.origins = self._origins()
        self.kinds = {
            name: role.kind
            for name, role in task.all_roles.items()
            if name in self.origins or name in source.set
        }
        self.form = task.form(self.kinds) or ()
        self.mapping = {name: roles.described(origin) for name, origin in self.origins.items()}
        self.context = trial_rows.RowContext(
            task=task,
            vocabulary=vocabulary,
            role_headers={role: roles.inputs(self.origins.get(role, [])) for role in self.kinds},
            declared_headers=[self._find_missing_header(name) for name in source.missing],
            filter_keys={key(word) for word in sql.words(source.where)},
        )

    def dataset(self) -> Dataset:
        self._declare_missing()
        self._filter()
        self._align_key_presses()
        self._name_roles()
        self._drop_unanswered()
        self._convert()
        self._refuse_data_doubts()
        self._refuse_repeated_rows()
        by = self._units()
        factors = {*(by or ()), *roles.get_spec_columns(self.source)} - {*self.kinds, *PLACE}
        self._refuse_misspellings(sorted(factors))
        source = self.source
        if self.wide:
            for name in self.mapping.keys() & {self.wide.value}:
                self.mapping[name] = f"the cells under {listed(self.wide.headers, 40)}"
        return Dataset(
            name=source.dataset_name,
            task=self.task.name,
            table=self.table,
            by=by,
            description=source.description or _simulation_note(self.table),
            citation=source.citation,
            mapping=self.mapping,
            rows=self.rows,
            notes=self.notes,
        )

    def _origins(self) -> dict[str, roles.Origin]:
        used = {
            *(self.source.by or ()),
            *roles.get_spec_columns(self.source),
            self.source.stack or "",
        }
        roles.refuse_misspelled(self.source.column.keys() - used, self.task)
        assignment = roles.assign_roles(self.source, self.task, self.table, self.vocabulary)
        if assignment.questions:
            raise next(iter(assignment.questions.values()))
        if missing_roles(self.task, [*assignment.origins, *self.source.set]):
            raise make_missing_roles_error(
                self.source, self.task, assignment.origins, self.table, self.vocabulary
            )
        needed = {h for h in assignment.origins.values() if isinstance(h, str)}
        needed &= {header for own in self.contents.headers.values() for header in own}
        for file, own in self.contents.headers.items():
            if lacking := sorted(needed - set(own)):
                raise InputError(
                    f"{file} has no column '{lacking[0]}', which the other files have. Rename it "
                    "there, leave that file out, or join two names with COALESCE(a, b)"
                )
        return assignment.origins

    def _find_missing_header(self, name: str) -> str:
        """Return the header that ``--missing NAME`` means: its own, else that of a role."""
        if header := find(name, self.table.columns):
            return header
        inputs = roles.inputs(self.origins.get(find(name, self.origins) or "", []))
        return inputs[0] if len(inputs) == 1 else require(name, self.table.columns, "--missing")

    def _declare_missing(self) -> None:
        design = [self.origins.get(r) for r in self.kinds.keys() - observation_roles(self.task)]
        all_codes = self.source.missing.values()
        for header, codes in zip(self.context.declared_headers, all_codes, strict=True):
            declared = coding.equals_any(self.table[header], codes, self.mark)
            column = cells.blanked(self.table[header], declared)
            typed, _ = columns.typed([column], self.mark, self.identifiers)
            self.table = self.table.with_columns(typed)
            if header in design:
                # Without its design, a trial cannot even be scored as a miss.
                self.rows.no_response += int(declared.sum())
                self._keep(~declared)

    def _filter(self) -> None:
        if not self.source.where:
            return
        keep = sql.condition(self.source.where, self.table, "--where")
        if not keep.any():
            raise InputError(f'--where "{self.source.where}" keeps no rows. Check its values')
        # Instructions and rests are not trials, whether or not the filter would have kept them.
        plain = {r: o for r, o in self.origins.items() if isinstance(o, str) and r in self.kinds}
        named = self.table.select("_row", *(self.table[h].alias(r) for r, h in plain.items()))
        unanswered = trial_rows.find_unanswered(named, self.form)
        trial = ~trial_rows.RowClassifier(
            named, self.table, unanswered, self.context
        ).is_other_screen
        self.rows.excluded += int((trial & ~keep).sum())
        self.rows.filter_null += int((trial & keep.is_null()).sum())
        self.rows.not_a_trial += int((~trial & ~keep.fill_null(False)).sum())
        self._keep(keep)

    def _keep(self, keep: pl.Series) -> None:
        """What is left of a text column may be all numbers."""
        if keep.has_nulls() or not keep.all():
            self.table = self.table.filter(keep)
            # Labels stay as they are, so that a filter cannot turn the subject "01" into 1.
            loose = [c for c in self.table.drop(PLACE) if self.kinds.get(c.name) != "label"]
            typed, _ = columns.typed(loose, self.mark, self.identifiers)
            self.table = self.table.with_columns(typed)

    def _align_key_presses(self) -> None:
        aligned = align_key_presses(self.table, self.origins, self.task, self.vocabulary)
        self.origins |= aligned
        self.mapping |= {role: roles.described(origin) for role, origin in aligned.items()}

    def _find_timeouts(self) -> pl.Series | None:
        """A program may record a time, the limit, for a trial in which nothing was pressed."""
        if not any(self.kinds[role] == "seconds" for role in self.form):
            return None
        expressions = [o for o in self.origins.values() if isinstance(o, sql.Expression)]
        handled = {header for e in expressions if e.handles_nulls for header in e.inputs}
        table = self.table.drop(handled) if handled else self.table
        return trial_rows.find_timeouts(table, self.vocabulary)

    def _name_roles(self) -> None:
        """Put the roles beside the other columns, none of which keeps a role's name."""
        named = [self._column(name, origin).alias(name) for name, origin in self.origins.items()]
        named += [self._constant(role, text) for role, text in self.source.set.items()]
        if (timeouts := self._find_timeouts()) is not None:
            recorded = observation_roles(self.task) - {"correct"}
            named = [cells.blanked(c, timeouts) if c.name in recorded else c for c in named]
        reserved = {*self.task.all_roles, *self.origins}
        spent = {h for name, h in self.origins.items() if isinstance(h, str) and key(h) == name}
        spent |= {h for origin in self.origins.values() if isinstance(origin, list) for h in origin}
        others = [c for c in self.table if c.name in PLACE or c.name not in spent]
        taken = {*(column.name for column in others), *reserved}
        for index, column in enumerate(others):
            if column.name in reserved:
                name = f"file_{column.name}"
                while name in taken:
                    name = f"file_{name}"
                others[index] = column.alias(name)
        self.table = pl.DataFrame([*others, *named])
        self._recode()
        if self.source.stack:
            lists = [role for role, kind in self.kinds.items() if kind == "vector"]
            elements = (coding.numbers(self.table, self.table[r], self.mark) for r in lists)
            table = self.table.with_columns(elements)
            self.table = vectors.stacked(table, self.source.stack, lists, self.kinds)

    def _column(self, name: str, origin: roles.Origin) -> pl.Series:
        if isinstance(origin, str):
            return (
                subjects.file_labels(self.table[origin])
                if origin == "_file"
                else self.table[origin]
            )
        if isinstance(origin, list):
            return vectors.from_columns(self.table, origin, self.mark)
        column = cells.tidied(origin.evaluate(self.table))
        if name in self.kinds and origin.inputs and not origin.handles_nulls:
            # CASE ... ELSE 0 must not turn a missing response into a response.
            empty = pl.all_horizontal(self.table[h].is_null() for h in origin.inputs)
            column = cells.blanked(column, self.table.select(empty).to_series())
        return column if name in self.kinds else cells.typed(column)

    def _constant(self, role: str, text: str) -> pl.Series:
        self.mapping[role] = f"the constant {text}"
        value = cells.tidied(pl.Series(role, [text]))
        if self.kinds[role] != "label":
            value = cells.typed(value, ".")
        return value.new_from_index(0, self.table.height)

    def _recode(self) -> None:
        for name, codes in self.source.map.items():
            values, unknown = coding.recoded(self.table[name], codes, self.mark)
            self.mapping[name] += f" ({', '.join(f'{a}: {b}' for a, b in codes.items())})"
            if unknown.any():
                self._refuse_unknown_labels(name, unknown)
            self.table = self.table.with_columns(values)
        numeric = (self.table[role] for role, kind in self.kinds.items() if kind != "label")
        if worded := [coding.without_gap_words(c) for c in numeric if cells.is_text(c)]:
            self.table = self.table.with_columns(worded)

    def _refuse_unknown_labels(self, name: str, unknown: pl.Series) -> None:
        """Only rows that are not trials may hold a label that the map lacks."""
        table = self.table.with_columns(cells.blanked(self.table[name], unknown))
        unanswered = trial_rows.find_unanswered(table, self.form)
        unknown &= ~self._classify_rows(table, unanswered).is_other_screen
        if unknown.any():
            self._refuse_other_events()
        problem = (
            f"--map {name} lists only {listed(self.source.map[name])}. Add it there, "
            f"declare it with --missing {name}=CODE, or leave such rows out with --where"
        )
        refuse_cells(self.table, self.table[name], unknown, problem)

    def _classify_rows(
        self, table: pl.DataFrame, unanswered: pl.Series
    ) -> trial_rows.RowClassifier:
        named = table.select(role for role in self.kinds if role not in self.source.set)
        return trial_rows.RowClassifier(
            named, table.drop(list(self.kinds)), unanswered, self.context
        )

    def _refuse_other_events(self) -> None:
        if not self.vocabulary.get_event_columns() and "correct" not in self.kinds:
            return
        is_answered = ~trial_rows.find_unanswered(self.table, self.form)
        refuse_other_events(
            self.table, is_answered, self.context, roles.get_factor_keys(self.source)
        )

    def _drop_unanswered(self) -> None:
        self._refuse_other_events()
        unanswered = trial_rows.find_unanswered(self.table, self.form)
        if not unanswered.any():
            return
        if unanswered.all():
            raise InputError(f"no row has a value in {' and '.join(self.form)}. Check the mapping")
        classifier = self._classify_rows(self.table, unanswered)
        self.rows.not_a_trial += int(classifier.is_other_screen.sum())
        missed_count = int((unanswered & ~classifier.is_other_screen).sum())
        if not self.task.scores_no_response(self.kinds):
            self.rows.no_response += missed_count
            self._keep(~unanswered)
            return
        classifier.refuse_ambiguous_rows()
        if missed_count:
            self.notes.append(f"Trials without a response, which are scored: {missed_count:,}.")
        self._keep(~classifier.is_other_screen)

    def _get_role_column(self, name: str) -> RoleColumn:
        origin = self.origins.get(name)
        header = origin if isinstance(origin, str) and name not in self.source.map else None
        is_observed = name in observation_roles(self.task)
        return RoleColumn(
            self.table, name, self.task.all_roles[name], is_observed, header, self._get_role_sql()
        )

    def _convert(self) -> None:
        table = self.table
        self._refuse_misspellings(role for role, kind in self.kinds.items() if kind == "label")
        binary = [self._get_role_column(r) for r, kind in self.kinds.items() if kind == "binary"]
        converted, chosen = decode_binary_roles(binary, self.task, self.mark, self.vocabulary.codes)
        for role, codes in chosen.items():
            self.mapping[role] += f" ({', '.join(f'{a}: {b}' for a, b in codes.items())})"
        for role, kind in self.kinds.items():
            if kind == "label":
                converted.append(cells.as_identifiers(table[role], role in IDENTIFIERS))
            elif kind == "vector":
                converted.append(vectors.from_cells(table, table[role]))
            elif kind != "binary":
                converted.append(self._quantity(role))
        self.table = replaced(table, converted)

    def _refuse_data_doubts(self) -> None:
        """Let a task without the role ``correct`` compare its roles with a column of accuracy."""
        headers = [h for h in self.vocabulary.get_headers("correct") if h in self.table]
        if "correct" in self.task.roles or not headers:
            return
        sample = candidates.sample_rows(self.table)
        observed = [h for role in self.form for h in self.context.role_headers[role]]
        observed = [header for header in observed if header in sample]
        for header in candidates.narrow_candidates(headers, observed, sample, self.vocabulary):
            accuracy = coding.decode_binary(sample[header], None, STANDARD_ROLES["correct"].labels)
            if accuracy is None or not accuracy.count():
                continue
            table = sample.select(list(self.kinds)).with_columns(correct=accuracy).drop_nulls()
            for role, reason in self.task.find_data_doubts(table).items():
                origin = self.origins.get(role)
                if role in self.source.column or not isinstance(origin, str):
                    continue
                remedy = f"To fit it as it is, add {format_column_option(role, origin)}"
                if origin != header:
                    remedy += f". To fit accuracy, add {format_column_option(role, header)}"
                    remedy += f" and remove --map {role}" if role in self.source.map else ""
                raise InputError(f"the column '{origin}' is in doubt as {role}: {reason}. {remedy}")

    def _refuse_repeated_rows(self) -> None:
        if self.wide or self.table.is_empty() or self.source.column.get("trial") == "":
            return
        names = dict.fromkeys(["trial", *self.vocabulary.get_trial_counters()])
        path_parts = {name for file in self.contents.found.values() for name in file.parts}
        counters = [name for name in names if name in self.table]
        refuse_repeated_rows(self.table, self.task, counters, path_parts - {"subject"})

    def _refuse_misspellings(self, names: Iterable[str]) -> None:
        """An expression or a map says that the labels are meant as they are."""
        for name in names:
            header = self.origins.get(name, name)
            is_plain = isinstance(header, str) and name not in self.source.map
            if is_plain and name in self.table and cells.is_text(self.table[name]):
                plausibility.refuse_misspellings(self.table, name, str(header))

    def _quantity(self, name: str) -> pl.Series:
        column = self._get_role_column(name)
        if column.header:
            plausibility.refuse_no_response_words(column)
        numbers = coding.numbers(self.table, column.values, self.mark)
        column = replace(column, table=replaced(self.table, [numbers]))
        if column.header:
            plausibility.refuse_likely_codes(column)
            if name == "count" and name not in self.source.column and not self.wide:
                plausibility.refuse_counter(column)
            if column.role.kind == "probability":
                plausibility.refuse_percentages(column)
            if column.role.out_of:
                plausibility.refuse_proportions(column)
        if column.role.kind == "seconds":
            numbers = plausibility.in_seconds(self.table, numbers, self.source.rt_unit)
            if self.source.rt_unit == "ms":
                self.mapping[name] += " (ms)"
        return numbers

    def _get_role_sql(self) -> dict[str, str]:
        return dict(self.source.set) | {
            role: quoted(origin) if isinstance(origin, str) else f"({origin.text})"
            for role, origin in self.origins.items()
            if not isinstance(origin, list)
        }

    def _units(self) -> list[str] | None:
        source = self.source
        for name in roles.get_spec_columns(source):
            if name not in self.table and (header := self._known_as(name)):
                self.table = self.table.with_columns(self.table[header].alias(name))
        by = None
        if source.by is not None:
            names = [*self.table.columns, *["subject"] * (len(self.contents.found) > 1)]
            by = [self._known_as(n) or require(n, set(names), "--by") for n in source.by]
        if by and "subject" not in self.table and len(self.contents.found) > 1:
            # A person's code needs the same care under another name.
            people = {name for name, role in self.identifiers.items() if role != "session"}
            for name in [name for name in by if key(name) in people and name in self.table][:1]:
                self.table = self.table.with_columns(subject=as_labels(self.table[name]))
                by[by.index(name)] = "subject"
        self.table, notes = subjects.across_files(self.table, source, self.contents, by)
        for role, note in notes.items():
            self.mapping[role] = f"{self.mapping.get(role, '')} {note}".strip()
        if by is not None or "subject" in (*self.table.columns, *source.column):
            return by
        spent = {h for role in self.kinds for h in roles.inputs(self.origins.get(role, []))}
        spent |= {*self.kinds, *roles.get_spec_columns(source)}
        subjects.refuse_pooled_people(self.table, [h for h in self.table.columns if h not in spent])
        if self.wide:
            fixed = [r for r, o in self.origins.items() if self.wide.value not in roles.inputs(o)]
            design = {*self.wide.parts, *(role for role in fixed if role in self.kinds)}
            subjects.refuse_pooled_rows(self.table, [name for name in design if name in self.table])
        return by

    def _known_as(self, name: str) -> str | None:
        """The column that a user's name means: a role first, in any case."""
        header = find(name, self.kinds) or find(name, self.table.columns)
        return "subject" if header and header == self.origins.get("subject") else header


def _simulation_note(table: pl.DataFrame) -> str:
    """`deciban simulate` marks its files, so that their results are never taken for real ones."""
    if "simulated_from" not in table:
        return ""
    models = cells.distinct(table["simulated_from"]).sort()
    return f"Simulated from {', '.join(models[:10])}." if models.len() else ""
