"""Conversion of a result's row-wise tables from the canonical row order to that of the files."""

from dataclasses import replace

import numpy as np
import pandas as pd

from calibrant.data import Ints
from calibrant.evaluate.screens import ScreenResult
from calibrant.split import encode_groups
from calibrant.study.design.inputs import Input
from calibrant.study.design.target_dataset import TargetDataset
from calibrant.study.results.result import TargetResult
from calibrant.study.results.summary import list_sample_reasons


def restore_file_order(
    result: TargetResult, target_data: TargetDataset, unsorted: Input
) -> TargetResult:
    """Reorder the calibration rows, and then the test rows, as they are in ``unsorted``."""
    file_rows = target_data.input.file_rows[target_data.rows]
    order = np.lexsort((file_rows, np.arange(len(file_rows)) >= target_data.n_cal))
    new_rows = np.argsort(order)
    samples = result.samples.take(order).reset_index(drop=True)
    outlier_candidates = result.outlier_candidates.assign(
        row=new_rows[result.outlier_candidates["row"].to_numpy(np.intp)]
    )
    outlier_candidates = outlier_candidates.sort_values("row", ignore_index=True)
    screened_rows = file_rows[target_data.cal][
        target_data.target_type.get_training_mask(target_data.calibration.y)
    ]
    details = target_data.target_type.finalizer.reorder_details(
        result.classification_details, order
    )
    return replace(
        result,
        summary=result.summary.model_copy(
            update={"outlier_candidates": list_sample_reasons(outlier_candidates)}
        ),
        X=unsorted.get_spectra(file_rows[order]),
        y=result.y[order],
        samples=samples.assign(group=encode_groups(samples["group"])),
        predictions=_reorder_predictions(result.predictions, new_rows),
        pretreated=result.pretreated.set_axis(
            pd.Index(new_rows[result.pretreated.index], name="row")
        ),
        outlier_candidates=outlier_candidates,
        screens={
            name: _reorder_screen(screen, np.argsort(screened_rows))
            for name, screen in result.screens.items()
        },
        classification_details=details,
    )


def _reorder_predictions(table: pd.DataFrame, new_rows: Ints) -> pd.DataFrame:
    table = table.assign(row=new_rows[table["row"]])
    keys = table["row"], table["repeat"], table["role"] == "test", table["candidate"].cat.codes
    return table.take(np.lexsort(keys)).reset_index(drop=True)


def _reorder_screen(screen: ScreenResult, order: Ints) -> ScreenResult:
    points = {name: np.asarray(values)[order] for name, values in screen.history["points"].items()}
    return replace(
        screen, reasons=screen.reasons[order], history=screen.history | {"points": points}
    )
