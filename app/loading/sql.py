"""SQL expressions. Polars evaluates them, and one that SQLite would read otherwise is refused."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from deciban.core.errors import InputError
from deciban.core.spec import suggestion
from deciban.loading.cells import as_numbers, distinct, is_text
from deciban.loading.headers import SQL_KEYWORDS, find, no_column
from deciban.loading.list_cells import select_item
from deciban.loading.sql_syntax import FUNCTIONS, find_calls, quote_name
from deciban.loading.sql_verification import find_disagreement

MAX_TEXT_GROWTH = 100
"""The largest width in LPAD and RPAD, and the factor by which REPLACE may lengthen a text."""
# Polars recurses once for each operator, and a far longer chain overflows its stack.
MAX_OPERATORS = 500

_TOKEN = re.compile(
    r"""(?P<text>'(?:[^']|'')*')
      | (?P<quoted>"(?:[^"]|"")*"|`[^`]*`)
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
      | (?P<word>[^\W\d]\w*(?:\.\w+)*)
      | (?P<sign>--|/\*|<=>|<=|>=|<>|!=|==|\|\||::|//|!?~\*?|\S)""",
    re.VERBOSE,
)
_COMPARISONS = {"<", ">", "<=", ">=", "=", "==", "<>", "!="}
_CLAUSE_ENDS = {"and", "or", "when", "then", "else", ","}
_OPENERS, _CLOSERS = {"(", "[", "case"}, {")", "]", "end"}
_BRACKETS = "its brackets, or CASE and END, do not pair up"
_REFUSED = {
    "&": "write AND instead of &",
    "|": "write OR instead of |",
    "^": "write POW(a, b) instead of a ^ b",
    "::": "write CAST(x AS TYPE) instead of x::TYPE",
    "ilike": "write LOWER(x) LIKE instead of x ILIKE",
    "<=>": "write IS NOT DISTINCT FROM instead of <=>",
    "//": "write FLOOR(a / b) instead of a // b",
    "--": "-- would start a comment. For two minus signs, write - -",
    "/*": "comments are not allowed",
    ";": "it must be one expression, without ;",
    "select": "it must be an expression, not a query",
    "'": "a quote is never closed",
    '"': "a quote is never closed",
}


@dataclass(frozen=True)
class Expression:
    text: str
    option: str
    """The flag that gave it, for messages."""
    inputs: tuple[str, ...]
    polars: pl.Expr
    tokens: tuple[str, ...]
    """As Polars reads them, with every column's name in double quotes."""
    list_items: Mapping[str, tuple[str, int]]
    """For each term such as rt[1], its header and index."""

    @property
    def handles_nulls(self) -> bool:
        return bool(re.search(r"(?i)\b(null|coalesce|ifnull)\b", self.text))

    def evaluate(
        self, table: pl.DataFrame, within: Sequence[pl.Series] = (), is_filter: bool = False
    ) -> pl.Series:
        """One value for each row. Aggregates are taken within the levels of ``within``."""
        expression = self.polars.over(within) if within else self.polars
        inputs = table.select(pl.selectors.by_name({*self.inputs, "_row"})).with_columns(
            select_item(table[header], index).alias(name)
            for name, (header, index) in self.list_items.items()
        )
        inputs = inputs.cast({pl.selectors.enum(): pl.String, pl.UInt32: pl.Int64})
        try:
            result = inputs.with_columns(_result=expression)["_result"]
            if is_filter and result.dtype != pl.Boolean:
                raise InputError(
                    f'{self.option} "{self.text}" must be true or false. Make it a comparison'
                )
            problem = find_disagreement(self.tokens, inputs, is_filter)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(
                f'cannot compute {self.option} "{self.text}": {_first_line(error)}.'
                + "".join(_text_note(inputs, name) for name in self.polars.meta.root_names()[:3])
            ) from None
        if problem:
            raise InputError(f'cannot use {self.option} "{self.text}": {problem}')
        return result


def words(text: str) -> set[str]:
    """Everything in an expression that might name a column."""
    tokens = _TOKEN.finditer(text)
    return {text, *(t[0].strip('"`') for t in tokens if t.lastgroup in ("word", "quoted"))}


def parse(text: str, headers: Collection[str], option: str) -> Expression:
    tokens = [(token.lastgroup, token[0]) for token in _TOKEN.finditer(text)]
    if problem := _problem([value.lower() for _, value in tokens]):
        raise InputError(f'cannot read {option} "{text}": {problem}')
    around = ["", "", *(value.lower() for _, value in tokens), ""]
    spelled = [
        _spelled(kind, value, around[i : i + 2], around[i + 3], headers)
        for i, (kind, value) in enumerate(tokens)
    ]
    if problem := _find_call_problem(spelled):
        raise InputError(f'cannot read {option} "{text}": {problem}')
    spelled, list_items = _extract_list_items(spelled, option)
    try:
        # The brackets keep a trailing word from being taken as an alias.
        expression = pl.sql_expr(f"({' '.join(spelled)})")
    except pl.exceptions.PolarsError as error:
        if re.fullmatch(r"[\w .]+", text) and not set(around) & SQL_KEYWORDS:
            raise no_column(text, headers, option) from None
        reason = _first_line(error)
        if reason.startswith("unable to parse"):
            reason = "it is not a SQL expression. Look for a stray word or a missing operator"
        raise InputError(
            f'cannot read {option} "{text}": {reason}. '
            "A column's name goes in double quotes if it holds spaces or signs"
        ) from None
    names = expression.meta.root_names()
    inputs = tuple(dict.fromkeys(list_items[n][0] if n in list_items else n for n in names))
    for name in inputs:
        if name not in headers:
            hint = ". Text goes in single quotes" * bool(set(around) & _COMPARISONS)
            raise InputError(f"{no_column(name, headers, option)}{hint}".replace("?.", "?"))
    return Expression(text, option, inputs, expression, tuple(spelled), list_items)


def condition(text: str, table: pl.DataFrame, option: str) -> pl.Series:
    return parse(text, table.columns, option).evaluate(table, is_filter=True)


def _extract_list_items(
    tokens: list[str], option: str
) -> tuple[list[str], dict[str, tuple[str, int]]]:
    """Replace each NAME[INDEX] by a column, because Polars cannot index a list written as text."""
    result: list[str] = []
    list_items = {}
    position = 0
    while position < len(tokens):
        token = tokens[position]
        subscript = re.match(r"\[ (-? ?\d{1,9}) \]", " ".join(tokens[position + 1 : position + 5]))
        if token.startswith('"') and subscript:
            header, index = token[1:-1].replace('""', '"'), int(subscript[1].replace(" ", ""))
            if index == 0:
                raise InputError(f"{option}: the first item is {token}[1], not {token}[0]")
            name = f"{header}[item {index}]"
            list_items[name], token = (header, index), quote_name(name)
            position += len(subscript[0].split())
        result.append(token)
        position += 1
    return result, list_items


def _find_call_problem(tokens: list[str]) -> str | None:
    growth = 1.0
    for name, arguments in find_calls(tokens):
        texts = [" ".join(argument) for argument in arguments]
        if name not in FUNCTIONS:
            hint = suggestion(name.upper(), sorted(function.upper() for function in FUNCTIONS))
            return (
                f"the function {name.upper()} is not available. A column's name goes in double "
                f"quotes if it holds brackets. {hint}"
            )
        if name == "log":
            if len(texts) != 2:
                return "write LN(x), LOG2(x) or LOG10(x), which state the base"
            first, second = (
                text.replace("e0", "") if text[:1].isdigit() else text for text in texts
            )
            return (
                "SQL dialects disagree on which argument of LOG is the base. Write "
                f"LN({second}) / LN({first}) for base {first}, as in `deciban query`, or "
                f"LN({first}) / LN({second}) for base {second}"
            )
        if name in ("lpad", "rpad"):
            width = texts[1] if len(texts) > 1 else ""
            if not re.fullmatch("[0-9]{1,9}", width) or int(width) > MAX_TEXT_GROWTH:
                return f"the width in {name.upper()} must be a whole number up to {MAX_TEXT_GROWTH}"
        if name == "replace" and len(texts) == 3:
            old, new = texts[1:]
            if not all(re.fullmatch("'(?:[^']|'')*'", text) for text in (old, new)) or old == "''":
                return "REPLACE needs a text to find and its replacement, both in single quotes"
            growth *= math.ceil((len(new) - 2) / (len(old) - 2)) or 1
            if growth > MAX_TEXT_GROWTH:
                return f"REPLACE could make a text over {MAX_TEXT_GROWTH} times as long. Use --map"
        if name == "concat_ws" and texts and not re.fullmatch("'(?:[^']|''){0,10}'", texts[0]):
            return "the separator in CONCAT_WS must be at most 10 characters, in single quotes"
    return None


def _problem(tokens: list[str]) -> str | None:
    if not tokens:
        return "it is empty"
    if (
        sum(not token[-1].isdigit() and token != "," and token[0] != "'" for token in tokens)
        > MAX_OPERATORS
    ):
        return f"it has over {MAX_OPERATORS} words and signs. Recode long lists with --map"
    comparisons = [0]
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token in _REFUSED:
            return _REFUSED[token]
        if (token.startswith("read_") and after == "(") or (before, token) == ("(", "from"):
            return _REFUSED["select"]
        if token in _OPENERS:
            comparisons.append(0)
        elif token in _CLOSERS:
            comparisons.pop()
            if not comparisons:
                return _BRACKETS
        elif token == "," and len(comparisons) == 1:
            return "it has a stray comma. Write decimals with a point, and join tests with AND"
        elif token in _CLAUSE_ENDS:
            comparisons[-1] = 0
        elif token in _COMPARISONS:
            comparisons[-1] += 1
            if comparisons[-1] > 1:
                return "SQL cannot chain comparisons. Join them with AND or OR: a < b AND b < c"
            if "null" in (before, after):
                return "nothing equals NULL. Write IS NULL or IS NOT NULL"
    return _BRACKETS if len(comparisons) > 1 else None


def _spelled(
    kind: str | None, value: str, before: list[str], after: str, headers: Collection[str]
) -> str:
    if kind == "number":
        # With an exponent it is a float. Decimals round to six places, and integer powers overflow.
        is_float = "." in value or before in (["pow", "("], ["power", "("])
        return value + "e0" * (is_float and "e" not in value.lower())
    if kind == "word" and before[1] == "as" and value.lower() == "real":
        # REAL has 64 bits in SQLite, and 32 in Polars.
        return "DOUBLE"
    if kind == "word":
        is_syntax = after in ("(", "by") or before[1] == "as" or value.lower() in SQL_KEYWORDS
        name = None if is_syntax else find(value, headers)
        name = name or (value if "." in value else None)
    elif kind == "quoted":
        written = value[1:-1].replace('""', '"')
        name = find(written, headers) or written
    else:
        return value
    return value if name is None else quote_name(name)


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(". ")


def _text_note(table: pl.DataFrame, name: str) -> str:
    column = table[name]
    if not is_text(column) or distinct(column).is_empty():
        return ""
    odd = column.is_not_null() & as_numbers(column).is_null()
    row = table.filter(odd if odd.any() else column.is_not_null()).row(0, named=True)
    return (
        f" {name} is text ({row[name]!r} in row {row['_row']}): compare it with a value in single "
        f"quotes, use CAST({name} AS DOUBLE), or declare a code with --missing."
    )
