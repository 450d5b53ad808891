"""Estimate the constants of the informed selection models. python -m benchmarks.selection

The likelihood is that of the 99 public experiments in `ragni`. Each has its own p_rate and q_ratio,
and all share intercept, slope and exceptions.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import deciban
from deciban.loading.config import read_config
from deciban.loading.load import load
from deciban.plugins.selection.task import USUAL_EXCEPTIONS
from deciban.registry.discovery import discover

CONFIG = Path(__file__).resolve().parents[1] / "examples" / "public-data.toml"
MODELS = ("optimal-data-selection", "divergence")
EXCEPTIONS = (0.05, 0.1, 0.2, 0.25, 0.3, 0.4)


def compute_loglik(dataset: deciban.Dataset, model: str, intercept: float, slope: float) -> float:
    spec = f"{model}[intercept={intercept},slope={slope}]"
    return float(deciban.fit(dataset, models=spec).fits["loglik"].sum())


def main() -> None:
    registry = discover()
    try:
        dataset = load(read_config(CONFIG).datasets["ragni"], registry.tasks, registry.readers)
    except deciban.InputError as error:
        sys.exit(f"Skipped, because the public data are absent: {error}")
    print(f"The default of exceptions is {USUAL_EXCEPTIONS}.\n")
    print("| Model | exceptions | intercept | slope | Log-likelihood |\n" + "|---" * 5 + "|")
    for model in MODELS:
        line = np.array([-2.5, 10.0])
        for exceptions in EXCEPTIONS:
            stated = dataset.model_copy(update={"constants": {"exceptions": exceptions}})
            result = minimize(
                lambda line, data, name: -compute_loglik(data, name, *line),
                line,
                args=(stated, model),
                method="Nelder-Mead",
                options={"xatol": 0.05, "fatol": 0.05},
            )
            line = result.x
            row = (
                f"| `{model}` | {exceptions} | {line[0]:.2f} | {line[1]:.2f} | {-result.fun:.1f} |"
            )
            print(row, flush=True)


if __name__ == "__main__":
    main()
