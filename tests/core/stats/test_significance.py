import numpy as np
import polars as pl
import pytest

import deciban
from deciban.core.results import TESTS, conform
from deciban.core.stats.group import with_holm
from deciban.core.stats.significance import ALPHA, is_significant

BIASED_COUNTS = {
    "stimulus": [1, 1, 0, 0],
    "response": [1, 0, 1, 0],
    "count": [100, 100, 10, 190],
}
MODELS = ["sdt", "sdt[criterion=0]"]


def test_is_significant_at_alpha_rejects_for_every_input_type():
    p_values = [ALPHA, np.nextafter(ALPHA, 1)]
    expected = [True, False]
    assert [is_significant(p_value) for p_value in p_values] == expected
    assert is_significant(np.array(p_values)).tolist() == expected
    frame = pl.DataFrame({"p_value": p_values})
    assert frame.select(is_significant(pl.col("p_value"))).to_series().to_list() == expected


@pytest.mark.parametrize("replicate_count", [9, 19, 39, 99])
def test_bootstrap_without_exceedances_stores_exact_ratio(replicate_count):
    result = deciban.compare(BIASED_COUNTS, "detection", MODELS, bootstrap=replicate_count)
    nested = result.lr_tests.filter(null_model=MODELS[1], alt_model=MODELS[0])
    assert nested["p_value"].item() == 1 / (replicate_count + 1)


def test_power_with_19_replicates_detects_large_effect():
    design = pl.DataFrame({"stimulus": [0, 1], "count": [200, 200]})
    options = {"criterion": "test", "bootstrap": 19, "replicates": 30, "sizes": [400]}
    study = deciban.power(design, "detection", MODELS, {"d": 1, "criterion": 0.6}, **options)
    assert study.curve["probability"].to_list() == [1]


@pytest.mark.parametrize("unit_count", range(2, 40))
def test_holm_product_equal_to_alpha_is_significant(unit_count):
    columns = {
        "unit": pl.Series([str(index) for index in range(unit_count)]),
        "null_model": "small",
        "alt_model": "large",
        "p_value": np.full(unit_count, 1 / (20 * unit_count)),
    }
    assert is_significant(with_holm(conform(columns, TESTS))["p_holm"].to_numpy()).all()
