"""Parts of the validation report that all target types share."""

from collections.abc import Callable, Mapping

import pandas as pd

from calibrant.data import format_list
from calibrant.data.formatting import UNDEFINED
from calibrant.data.messages import Message, make_info
from calibrant.evaluate.validation import MIN_LEVEL_SAMPLES, BaseValidation
from calibrant.report.page.blocks import Table


def make_headline_sentence(target: BaseValidation) -> Message:
    """Return the target's headline with a full stop."""
    return make_info("validation_headline", t"{target.headline}.")


def build_level_table(
    target: BaseValidation, titles: Mapping[str, str], format_value: Callable[[float], str]
) -> Table | None:
    """Return one row for each level. ``titles`` maps the metrics to show to their headings."""
    if not target.levels:
        return None
    rows = [
        {
            "Level": level.level,
            "Samples": level.sample_count,
            **{
                title: format_value(level.metrics[key]) if key in level.metrics else UNDEFINED
                for key, title in titles.items()
            },
            "Outcome": level.outcome,
            "Fails on": format_list(level.failure_labels),
        }
        for level in target.levels
    ]
    note = (
        "Every tested level must pass. The more levels there are, the stronger the evidence that a "
        "failure needs, so that a good model fails about as often as it does with one. A level "
        f"with under {MIN_LEVEL_SAMPLES} samples is untested. The other figures pool all levels."
    )
    title = f"By {target.levels[0].column}"
    return Table(
        pd.DataFrame(rows), title, note, badge_columns=["Outcome"], collapsed=len(rows) > 25
    )
