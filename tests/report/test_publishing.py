import pytest

import calibrant
from calibrant.report.pages.calibration import render_calibration_report
from calibrant.study.spec.files import load_study
from tests.report.browser import MARKUP_STRINGS, find_empty_plots, open_page
from tests.study.helpers import make_dataset, make_mixtures, make_study

pytestmark = pytest.mark.slow

X, Y = make_mixtures()


def test_parity_plot_is_square_with_units_and_statistics():
    result = calibrant.fit(
        make_dataset(X, y=Y), "y", study=make_study(), target_unit="g/kg", jobs=1
    )
    layout = result.figures()["Predicted against reference"].layout
    assert layout.xaxis.range == layout.yaxis.range and layout.yaxis.scaleanchor == "x"
    assert layout.xaxis.title.text == "Reference y (g/kg)"
    assert f"RMSE {result.target().scores['cv']['rmse']:#.3g} g/kg" in layout.annotations[0].text


def test_olive_recipe_applies_every_figure_label():
    boss = {"method": "BOSS", "n_submodels": 40, "label": "BOSS"}
    report = load_study("olive").report
    settings = make_study(pretreatments=[["SNV"]], selections=[boss], folds=2, report=dict(report))
    page = render_calibration_report(
        calibrant.fit(make_dataset(X, y=Y), "y", study=settings, jobs=1)
    )
    assert [
        entry.label for entry in report.labels if entry.label.replace("'", "&#39;") not in page
    ] == []


@pytest.mark.parametrize("page_name", ["a/report.html", "compare.html", "explain.html"])
def test_pages_escape_user_text_and_download_svg(tmp_path, page_name):
    data = make_dataset(X, [MARKUP_STRINGS[row % 5] + str(row) for row in range(40)], y=Y)
    options = {"study": make_study(), "target_unit": {"y": MARKUP_STRINGS[2]}, "jobs": 1}
    model = calibrant.fit(data, "y", out=tmp_path / "a", **options).model
    calibrant.fit(
        data, "y", exclude=data.ids[0], reason=MARKUP_STRINGS[0], out=tmp_path / "b", **options
    )
    calibrant.compare(tmp_path / "a", tmp_path / "b", out=tmp_path)
    calibrant.explain(model, data, out=tmp_path)
    with open_page(tmp_path / page_name) as page:
        assert find_empty_plots(page) == []
        page.hover("#plot-0")
        with page.expect_download() as download:
            page.click("#plot-0 [data-title='Download as SVG']")
        assert download.value.suggested_filename.endswith(".svg")
        assert download.value.path().read_text("utf-8").startswith("<svg")
