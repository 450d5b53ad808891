"""Every choice that can change a result, other than the data and the model."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

MAX_REPLICATES = 1_000_000


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    seed: int = Field(default=0, ge=0, lt=2**63)
    effort: int = Field(default=1, ge=1, le=1000)
    """Multiplies the number of starts."""
    bootstrap: int | None = Field(default=None, ge=0, le=MAX_REPLICATES)
    """Replicates for every nested test. None: only where needed and cheap. 0: never."""
    non_nested: Literal["vuong", "cross-fitting", "paired"] = "vuong"
    adequacy: Literal["auto", "simulated"] = "auto"
    intervals: Literal["auto", "wald", "profile", "bootstrap"] = "auto"
    folds: int | None = Field(default=None, ge=2, le=100)
    """Cross-validate with this many folds."""
    priors: Mapping[str, PositiveFloat] = {}
    """Prior weights of the models. One that is not listed has weight 1."""

    def for_fitting(self) -> dict[str, int]:
        """The settings that an optimum depends on."""
        return {"seed": self.seed, "effort": self.effort}
