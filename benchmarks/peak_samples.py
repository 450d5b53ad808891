"""Simulated samples whose likelihoods often have several local maxima, for `benchmarks.peaks`.

Units are small, each has its own true parameters, and most come from a model other than the one
that is fitted.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from deciban import simulated_dataset
from deciban.registry.discovery import discover

Ranges = Mapping[str, tuple[ArrayLike, ArrayLike]]
MakeDesign = Callable[[np.random.Generator], pl.DataFrame]

DIFFUSION = {
    "drift": (0.3, 3),
    "bound": (0.8, 2.2),
    "start": (0.4, 0.6),
    "t0": (0.2, 0.5),
    "lapse": (0, 0.05),
}
CHOICE_RT = {
    "ddm": DIFFUSION,
    "ddm-full": DIFFUSION | {"drift_sd": (0, 1.5), "start_range": (0, 0.4), "t0_range": (0, 0.3)},
    "collapsing-bound": DIFFUSION | {"collapse": (0.1, 0.6)},
    "wald-race": DIFFUSION | {"mean_drift": (0.8, 2.5)},
    "lba": DIFFUSION | {"mean_drift": (1, 3), "start_range": (0.2, 1.2)},
}
# The bundled observer's sensitivity is 0.2. These choose the better gamble on 50 to 60% of trials.
UTILITY = {"sensitivity": (0, 0.03), "curvature": (0.5, 1.2), "loss_aversion": (0.8, 2.5)}
GAMBLE = {
    "prospect-theory": UTILITY | {"gamma": (0.4, 1.1)},
    "entropy-modified": UTILITY | {"entropy_weight": (-0.5, 0.5)},
}
SENSES = {"sigma_a": (1.5, 6), "sigma_b": (1, 6), "bias": (-1, 1), "lapse": (0, 0.08)}
CUE_COMBINATION = {
    "causal-inference": SENSES | {"p_common": (0.2, 0.9), "conflict_sd": (4, 20)},
    "optimal": SENSES,
    "free-weights": SENSES | {"weight": (0.1, 0.9)},
    "best-cue": SENSES,
    "cue-switching": SENSES,
}
CRITERIA = ([-1, -0.4, 0.1, 0.6, 1.1], [-0.5, 0, 0.5, 1, 1.8])
RATING = {
    "unequal-variance": {"d": (0, 2), "sigma": (0.8, 1.6), "criteria": CRITERIA},
    "dual-process": {"d": (0, 1.5), "recollection": (0, 0.4), "criteria": CRITERIA},
}
SIGMOID = {"threshold": (2, 7), "width": (0.5, 4), "lapse": (0, 0.08)}
PSYCHOMETRIC = {"probit": SIGMOID, "gumbel": SIGMOID}
SET_SIZE = {
    "hick": {
        "intercept": (0.1, 0.2),
        "slope": (0.02, 0.2),
        "sigma": (0.03, 0.08),
        "sigma_growth": (0, 0.5),
        "shift": (0.05, 0.1),
        "lapse": (0, 0.05),
    }
}
SELECTION = {
    "optimal-data-selection": {"p_rate": (0.05, 0.8), "q_ratio": (0.05, 0.8)},
    "independent-cards": {f"turn_{card}": (0.05, 0.95) for card in ("p", "not_p", "q", "not_q")},
}


def make_rating_design(rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame({"stimulus": [0, 1], "count": [int(rng.choice([40, 100]))] * 2})


def make_psychometric_design(rng: np.random.Generator) -> pl.DataFrame:
    """Two-alternative forced choice, with 12 or 40 trials at each of six intensities."""
    trials = int(rng.choice([12, 40]))
    return pl.DataFrame({"intensity": np.arange(1.0, 7), "trials": trials, "alternatives": 2})


def make_set_size_design(rng: np.random.Generator) -> pl.DataFrame:
    alternatives = np.repeat([1, 2, 4, 8], 25)
    is_correct = rng.random(len(alternatives)) > 0.02 * (alternatives - 1)
    return pl.DataFrame({"alternatives": alternatives, "correct": is_correct.astype(float)})


def make_selection_design(rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame({"count": [int(rng.choice([20, 60]))]})


def make_choice_rt_design(rng: np.random.Generator) -> pl.DataFrame:
    trial = np.arange(rng.choice([140, 200]))
    return pl.DataFrame({"stimulus": trial % 2, "strength": 0.25 + trial // 2 % 4 / 3})


def make_gamble_design(rng: np.random.Generator) -> pl.DataFrame:
    """60 pairs each of gains, of losses and of mixed gambles, with two outcomes per gamble."""
    signs = np.repeat([[1, 1], [-1, -1], [1, -1]], 60, axis=0)
    columns = {}
    for side in "ab":
        probability = rng.integers(1, 100, len(signs)) / 100
        columns[f"{side}_payoffs"] = signs * rng.integers(1, 101, signs.shape).astype(float)
        columns[f"{side}_probabilities"] = np.column_stack([probability, 1 - probability])
    return pl.DataFrame(columns)


def make_cue_combination_design(rng: np.random.Generator) -> pl.DataFrame:
    """Each cue alone, and both at three conflicts: 35 cells of 10 or 30 trials."""
    conflict, count = rng.choice([6, 12]), int(rng.choice([10, 30]))
    kinds = [(1, 0, 0), (0, 1, 0), (1, 1, -conflict), (1, 1, 0), (1, 1, conflict)]
    rows = [
        (has_a, has_b, size + difference / 2, size - difference / 2, count)
        for has_a, has_b, difference in kinds
        for size in range(-6, 7, 2)
    ]
    return pl.DataFrame(rows, ["has_a", "has_b", "cue_a", "cue_b", "count"], orient="row")


def add_anticipations(table: pl.DataFrame, t0: float, rng: np.random.Generator) -> pl.DataFrame:
    """Replace 1 to 8% of the trials by random responses at 0.5 to 1.2 times ``t0``."""
    is_replaced = rng.random(table.height) < rng.uniform(0.01, 0.08)
    return table.with_columns(
        rt=np.where(is_replaced, t0 * rng.uniform(0.5, 1.2, table.height), table["rt"]),
        response=np.where(is_replaced, rng.integers(0, 2, table.height), table["response"]),
    )


SAMPLES: Mapping[str, tuple[MakeDesign, Mapping[str, Ranges]]] = {
    "choice-rt": (make_choice_rt_design, CHOICE_RT),
    "gamble": (make_gamble_design, GAMBLE),
    "cue-combination": (make_cue_combination_design, CUE_COMBINATION),
    "rating": (make_rating_design, RATING),
    "psychometric": (make_psychometric_design, PSYCHOMETRIC),
    "set-size": (make_set_size_design, SET_SIZE),
    "selection": (make_selection_design, SELECTION),
}


def simulate_units(task: str, seed: int, unit_indices: Sequence[int]) -> pl.DataFrame:
    """Return the trials of these units. Each unit's depend only on ``seed`` and its index."""
    registry = discover()
    make_design, generators = SAMPLES[task]
    tables = []
    for index in unit_indices:
        rng = np.random.default_rng([seed, index])
        name = list(generators)[index % len(generators)]
        truth = {
            parameter: np.asarray(rng.uniform(*limits)).tolist()
            for parameter, limits in generators[name].items()
        }
        design = make_design(rng).with_columns(subject=pl.lit(f"{seed}-{index:04}"))
        model = registry.models[task][name]
        dataset = simulated_dataset(task, registry.tasks[task], model, design, truth, seed=seed)
        table = dataset.frame()
        if task == "choice-rt" and index % 2:
            table = add_anticipations(table, truth["t0"], rng)
        tables.append(table)
    return pl.concat(tables)
