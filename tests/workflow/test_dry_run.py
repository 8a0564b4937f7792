import numpy as np
import pytest

import calibrant
from calibrant.workflow.fit.dry_run import run_dry_fit
from calibrant.workflow.fit.prepare import prepare_study
from tests.study.helpers import make_dataset, make_mixtures, make_study


@pytest.mark.slow
def test_dry_run_counts_the_rows_that_fit_uses():
    X, y = make_mixtures(60)
    data = make_dataset(
        X, y=y, line=np.repeat(["A", "B"], [50, 10]), set=["cal", "cal", "test"] * 20
    )
    options = {"where": "LINE=A", "exclude": "s0", "split": "set", "study": make_study()}
    (summary,) = run_dry_fit(prepare_study(data, "Y", **options))
    role_counts = (
        calibrant.fit(data, "Y", jobs=1, **options).target().samples["role"].value_counts()
    )
    assert (summary.target, summary.n_calibration, summary.n_test) == ("y", 33, 16)
    assert role_counts.to_dict() == {"cal": 33, "test": 16}
