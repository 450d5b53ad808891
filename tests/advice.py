"""Load a file as a user would who follows every option that a refusal suggests."""

import shlex

from deciban.loading.source import Unstated
from tests.loading import loaded, prepared

MAX_REFUSALS = 6


def parse_suggestion(error):
    """Return the suggested options as (flag, text) pairs, after checking the message for them."""
    pairs = []
    for option, value in error.likely.items():
        texts = [value] if isinstance(value, str) else [f"{k}={v}" for k, v in value.items()]
        for text in texts:
            flags = (f"--{option} {shlex.quote(text)}", f"--{option}: {text}")
            assert any(flag in str(error) for flag in flags), f"{flags[0]} is not in: {error}"
            pairs.append((option.replace("-", "_"), text))
    return pairs


def follow_advice(file=None, frame=None, **options):
    """Return the dataset and the options that were added. A refusal without advice is raised."""
    added = []
    for _ in range(MAX_REFUSALS):
        try:
            dataset = loaded(file, frame, **options)
            prepared(dataset)
            return dataset, added
        except Unstated as error:
            if not error.likely:
                raise
            for option, text in parse_suggestion(error):
                added.append((option, text))
                earlier = options.get(option, [])
                if option == "column":
                    earlier = [t for t in earlier if t.split("=")[0] != text.split("=")[0]]
                options[option] = text if option == "rt_unit" else [*earlier, text]
    raise AssertionError(f"the advice does not converge: {added}")
