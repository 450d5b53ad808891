"""The functions that expressions may call, and the bracket structure of their tokens."""

import re
from collections.abc import Iterator, Sequence

from deciban.loading.headers import SQL_KEYWORDS

# Functions whose result can be far larger than their input (REPEAT, ARRAY_AGG, STRING_AGG, UNNEST,
# PRINTF) are left out, because Polars aborts the process if an allocation fails.
FUNCTIONS = {
    *("abs", "sign", "ceil", "ceiling", "floor", "round", "trunc", "mod", "div", "pi", "exp"),
    *("ln", "log", "log2", "log10", "log1p", "pow", "power", "sqrt", "cbrt", "erf"),
    *("sin", "cos", "tan", "cot", "asin", "acos", "atan", "atan2", "degrees", "radians"),
    *("sind", "cosd", "tand", "cotd", "asind", "acosd", "atand", "atan2d"),
    *("bit_and", "bit_or", "bit_xor", "bit_not", "bit_count"),
    *("cast", "try_cast", "coalesce", "ifnull", "nullif", "if", "least", "greatest"),
    *("lower", "upper", "initcap", "length", "char_length", "trim", "ltrim", "rtrim"),
    *("substr", "substring", "left", "right", "lpad", "rpad", "replace", "reverse", "normalize"),
    *("concat", "concat_ws", "split_part", "strpos", "starts_with", "ends_with"),
    *("regexp_like", "regexp_extract", "date", "date_part", "strptime"),
    *("string_to_array", "array_get", "array_length", "array_contains", "array_reverse"),
    *("array_sum", "array_mean", "array_lower", "array_upper", "array_unique"),
    *("count", "sum", "total", "avg", "min", "max", "median", "quantile_cont", "quantile_disc"),
    *("stddev", "stdev", "stddev_samp", "stdev_samp", "variance", "var", "var_samp"),
    *("corr", "covar", "covar_samp", "covar_pop", "first", "last"),
    *("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile"),
    *("lag", "lead", "first_value", "last_value", "nth_value"),
}


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def find_closing_bracket(tokens: Sequence[str], start: int) -> int:
    """Return the index of the bracket that closes the one at ``start``."""
    depth = 0
    for index in range(start, len(tokens)):
        if tokens[index] in ("(", "["):
            depth += 1
        elif tokens[index] in (")", "]"):
            depth -= 1
            if depth == 0:
                return index
    return len(tokens)


def split_arguments(tokens: Sequence[str]) -> list[list[str]]:
    """Split at the commas that are outside every bracket."""
    arguments: list[list[str]] = [[]]
    index = 0
    while index < len(tokens):
        end = find_closing_bracket(tokens, index) if tokens[index] in ("(", "[") else index
        if tokens[index] == ",":
            arguments.append([])
        else:
            arguments[-1] += tokens[index : end + 1]
        index = end + 1
    return [argument for argument in arguments if argument]


def is_call(tokens: Sequence[str], index: int) -> bool:
    is_word = re.fullmatch(r"[^\W\d][\w.]*", tokens[index]) or tokens[index].startswith('"')
    is_type = index > 0 and tokens[index - 1].lower() == "as"
    has_bracket = index + 1 < len(tokens) and tokens[index + 1] == "("
    return bool(
        is_word and has_bracket and not is_type and tokens[index].lower() not in SQL_KEYWORDS
    )


def find_calls(tokens: Sequence[str]) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield the lower-case name and the arguments of each function call, nested ones included."""
    for index, token in enumerate(tokens):
        if is_call(tokens, index):
            end = find_closing_bracket(tokens, index + 1)
            yield token.lower(), split_arguments(tokens[index + 2 : end])
