"""Does the default search find the global maximum? python -m benchmarks.peaks [MODEL ...]

Each unit is fitted by default and with ``effort=20``. The units are simulated, or with ``--public``
are small random subsets of the public choice-rt data.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

import deciban
from benchmarks.peak_samples import SAMPLES, simulate_units
from deciban.loading.config import read_config
from deciban.loading.load import load
from deciban.registry.discovery import discover

CONFIG = Path(__file__).resolve().parents[1] / "examples" / "public-data.toml"
MODELS = (
    "ddm",
    "expected-utility",
    "entropy-modified",
    "prospect-theory",
    "causal-inference",
    "lba",
)
PUBLIC_TRIAL_COUNTS = {"cavanagh": 140, "roitman": 150, "rr98": 200, "wagenmakers-prior": 300}
MAX_PUBLIC_UNITS = 50  # from each dataset
SEED = 7003  # not used in tuning the search
WIDE_EFFORT = 20
CHUNK_SIZE = 125  # units between progress reports
LOGLIK_TOLERANCE = 0.01


def split_public_dataset(name: str, size: int, seed: int) -> deciban.Dataset:
    registry = discover()
    dataset = load(read_config(CONFIG).datasets[name], registry.tasks, registry.readers)
    by = [*(dataset.by or ["subject"]), "subset"]
    table = dataset.frame().sample(fraction=1, shuffle=True, seed=seed)
    table = table.with_columns(subset=pl.int_range(pl.len()).over(by[:-1]) // size)
    table = table.filter(pl.len().over(by) == size)
    chosen = table.select(by).unique(maintain_order=True).head(MAX_PUBLIC_UNITS)
    return dataset.model_copy(update={"table": table.join(chosen, by, "semi"), "by": by})


def simulate_datasets(model: str, unit_count: int, seed: int) -> Iterator[deciban.Dataset]:
    task = next(task for task in SAMPLES if model.partition("[")[0] in discover().models[task])
    for first in range(0, unit_count, CHUNK_SIZE):
        table = simulate_units(task, seed, range(first, min(first + CHUNK_SIZE, unit_count)))
        yield deciban.Dataset(name=task, task=task, table=table)


def compare_searches(model: str, datasets: Iterable[deciban.Dataset]) -> pl.DataFrame:
    """Return the default fits beside the wide ones. Report each shortfall on stderr."""
    parts = []
    for dataset in datasets:
        default, wide = (
            deciban.fit(dataset, models=[model], effort=effort, seed=seed).fits
            for seed, effort in enumerate((1, WIDE_EFFORT))  # The two share no random start.
        )
        fits = default.join(wide, on="unit", suffix="_wide")
        parts.append(fits.with_columns(shortfall=pl.col("loglik_wide") - pl.col("loglik")))
        short = parts[-1].filter(pl.col("shortfall").fill_null(float("inf")) > LOGLIK_TOLERANCE)
        rows = short.select("unit", "shortfall", "status", "status_wide").rows()
        print(f"{format_row(model, pl.concat(parts))} so far; short: {rows}", file=sys.stderr)
    return pl.concat(parts)


def format_row(model: str, fits: pl.DataFrame) -> str:
    shortfall = fits["shortfall"].fill_null(float("inf")).to_numpy()
    cells = [
        f"`{model}`",
        fits.height,
        (shortfall > LOGLIK_TOLERANCE).sum(),
        f"{max(shortfall.max(), 0):.3f}",
        (shortfall < -LOGLIK_TOLERANCE).sum(),
        (fits["status"] == "not_converged").sum(),
        *(f"{1000 * fits[name].to_numpy().mean():.0f}" for name in ("seconds", "seconds_wide")),
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--units", type=int, default=500)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--public", action="store_true", help="needs choice-rt models")
    options = parser.parse_args()
    try:
        sizes = PUBLIC_TRIAL_COUNTS if options.public else {}
        public = [split_public_dataset(name, size, options.seed) for name, size in sizes.items()]
    except deciban.InputError as error:
        sys.exit(f"Skipped, because the public data are missing: {error}")
    print(
        "| Model | Units | Short by over 0.01 | Largest shortfall | Wide search short "
        "| `not_converged` | CPU ms per unit | Wide CPU ms per unit |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for model in options.models:
        datasets = public or simulate_datasets(model, options.units, options.seed)
        print(format_row(model, compare_searches(model, datasets)), flush=True)


if __name__ == "__main__":
    main()
