"""The absolute identification task: name the stimulus that was presented."""

import numpy as np
import polars as pl

from deciban import ChoiceTask, Role, refuse_rows


class Identification(ChoiceTask):
    """One of a ladder of stimuli is presented, and the observer says which."""

    name = "identification"
    roles = {
        "stimulus": Role("number", "its value, on the scale where noise is normal", required=True),
        "response": Role("number", "the value of the stimulus that was named"),
        "stimulus_set": Role("label", "which set of stimuli was in use"),
    }
    outcomes = None
    outcome_sources = ("stimulus", "response")
    outcome_scope = ("stimulus_set",)
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        """Refuse responses on another scale, which would be taken for rungs of the ladder."""
        stimuli = np.unique(table["stimulus"].to_numpy())
        if len(stimuli) < 2:
            return table
        response, count = table["response"].to_numpy(), table["count"].to_numpy()
        unknown = ~np.isin(response, stimuli)
        problem = (
            "no stimulus has that value, as with most responses. Put the responses on the "
            "stimuli's scale with --map or --column"
        )
        refuse_rows(table, unknown & (2 * count[unknown].sum() > count.sum()), "response", problem)
        low, high, step = stimuli[0], stimuli[-1], 1.5 * np.diff(stimuli).max()
        problem = (
            f"the stimuli run from {low:g} to {high:g}. If it is a code for an invalid key, "
            "declare it with --missing"
        )
        far = ((response < low - step) | (response > high + step)) & (count > 0)
        refuse_rows(table, far, "response", problem)
        return table

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        return design.with_columns(response="stimulus")
