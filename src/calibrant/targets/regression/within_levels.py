"""The regression error within the levels of a column, such as product, that explains the range."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import format_list
from calibrant.data.censoring import UNCENSORED
from calibrant.data.formatting import format_amount, format_number
from calibrant.data.messages import Message, make_info, make_warning
from calibrant.evaluate.metrics import metrics
from calibrant.evaluate.standards import MIN_USABLE_R2

_MIN_EXPLAINED_FRACTION = 0.5
_MIN_LEVEL_SAMPLE_COUNT = 5


def describe_within_levels(
    samples: pd.DataFrame, labels: Mapping[str, NDArray[Any]], unit: str
) -> Iterator[Message]:
    """Yield a message if a column explains most of the variance, or a warning if a level fails.

    R² credits a model for telling such levels apart. ``labels`` has each column's cell for every
    row of the sample table ``samples``. Columns with fewer levels take precedence.
    """
    for column, cells in sorted(labels.items(), key=lambda item: len(set(item[1]))):
        rows = samples.assign(level=np.where(cells == "", "(blank)", cells))
        rows = rows[(rows["role"] != "test") & (rows["censoring"] == UNCENSORED)]
        means = rows.groupby("level")["reference"].transform("mean")
        explained = metrics(rows["reference"], means)["r2"]
        # Random labels explain (levels - 1) / (samples - 1), which the adjusted R² removes.
        sample_count, level_count = rows["sample"].nunique(), rows["level"].nunique()
        adjusted = 1 - (1 - explained) * (sample_count - 1) / max(sample_count - level_count, 1)
        by_level = {
            str(level): metrics(part["reference"], part["predicted"])
            | {"std": part["reference"].std(ddof=0)}
            for level, part in rows.groupby("level")
            if part["sample"].nunique() >= _MIN_LEVEL_SAMPLE_COUNT
            and part["reference"].nunique() > 1
        }
        if not (by_level and adjusted > _MIN_EXPLAINED_FRACTION):
            continue
        worst_first = sorted(by_level.items(), key=lambda item: item[1]["r2"])
        entries = format_list(
            f"{format_amount(values['rmse'], unit)} against {format_number(values['std'])} "
            f"in {level}"
            for level, values in worst_first
        )
        text = (
            t"The column '{column}' alone explains {explained:.1%} of the references' variance, "
            t"so R² mostly shows that the model tells its levels apart. Within a level, the "
            t"cross-validated error against the references' standard deviation is {entries}."
        )
        if failing := [level for level, values in worst_first if values["r2"] < MIN_USABLE_R2]:
            levels = format_list(failing)
            yield make_warning(
                "poor_within_levels",
                t"{text} Within {levels}, the model is little or no better than the level's "
                t"own mean, so do not use it to compare samples there.",
            )
        else:
            yield make_info("within_levels", text)
        return
