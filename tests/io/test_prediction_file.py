"""Prediction files are recognized in every layout, and are never read as spectra."""

from pathlib import Path

import numpy as np
import pytest

from calibrant import load, predict, read
from calibrant.io import write_csv
from calibrant.io.prediction_file import is_prediction_header

MODELS = Path(__file__).parents[1] / "model/fixtures"


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("model_name", ["0.1.0-linear", "format-2-classes", "format-2-genuine"])
def test_read_skips_prediction_file_in_directory(tmp_path, model_name, average, wide):
    model = load(MODELS / f"{model_name}.calibrant")
    scan = np.column_stack([model.axis.values, np.linspace(0.2, 0.8, len(model.axis))])
    np.savetxt(tmp_path / "A1.csv", scan, delimiter=",")
    table = predict(model, tmp_path / "A1.csv", average=average, wide=wide, add="all")
    write_csv(table, tmp_path / "results.csv")
    table.to_csv(tmp_path / "results_with_index.csv")
    data = read(tmp_path)
    assert (list(data.ids), data.origin.files) == (["A1"], (tmp_path / "A1.csv",))


def test_wide_header_may_quote_its_target():
    assert is_prediction_header(b'sample,"a,b","a,b_status","a,b_reason"\r\n')


@pytest.mark.parametrize(
    "first_line",
    [
        b"",
        b"sample\n",
        b"sample,fat,1100,1102\n",
        b"sample,status,reason,1100,1102\n",
        b"sample,fat,lot_status,lot_reason,1100,1102\n",
        b'"sample,\r\0\xff\xfe',
    ],
)
def test_other_headers_are_rejected(first_line):
    assert not is_prediction_header(first_line)
