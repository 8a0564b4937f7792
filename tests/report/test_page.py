import html
from dataclasses import replace

import numpy as np
import pytest

import calibrant
from calibrant.data.formatting import format_number
from calibrant.data.synthetic import simulate_mixtures
from calibrant.report.pages.calibration import render_calibration_report
from tests.report.browser import (
    MARKUP_STRINGS,
    export_plot_table,
    find_empty_plots,
    get_hover_text,
    open_page,
)

pytestmark = pytest.mark.slow

TARGET = "<b>fat</b>"
STUDY = {
    "format": 1,
    "data": {"screens": [{"method": "pca"}]},
    "validation": {"folds": 4, "permutations": 2},
    "report": {"sections": ["steps", "srd_boxes", "method_table", "panels", "anova", "runs"]},
    "search": [
        {
            "pretreatments": [["SNV"]],
            "selections": [
                "all",
                {"method": "IntervalPLS", "n_intervals": 5, "label": "<i>bands</i>"},
                {"method": "BOSS", "n_submodels": 30},
                {"method": "Martens", "iterate": True},
            ],
            "models": ["PLS"],
            "runs": 2,
        }
    ],
}


@pytest.fixture(scope="module")
def result_with_markup_strings():
    data = simulate_mixtures(45, 30)
    ids = [*MARKUP_STRINGS, *data.ids[len(MARKUP_STRINGS) :]]
    columns = data.columns.rename(columns={"analyte": TARGET})
    columns["set"] = np.where(np.arange(45) < 35, "cal", "test")
    data = replace(data, ids=ids, columns=columns, source=MARKUP_STRINGS[0])
    return calibrant.fit(data, TARGET, split="set", study=STUDY, jobs=1)


def test_verdict_and_validated_errors_precede_first_figure(result_with_markup_strings):
    target = result_with_markup_strings.target()
    before_figures = html.unescape(
        render_calibration_report(result_with_markup_strings).split("<main>")[1].split("<figure")[0]
    )
    assert target.verdict.headline in before_figures
    for name in ("cv", "test"):
        assert f"<strong>{format_number(target.scores[name]['rmse'])}</strong>" in before_figures


def test_multiple_targets_have_summary_and_one_section_each(result_with_markup_strings):
    target = result_with_markup_strings.target()
    second_target = replace(target, summary=target.summary.model_copy(update={"name": "oil"}))
    page = render_calibration_report(
        replace(result_with_markup_strings, targets=[target, second_target])
    )
    assert page.index("<h2>Summary</h2>") < page.index("<h2>oil</h2>")
    assert page.count("<h3>Verdict</h3>") == 2


def test_figures_are_valid_plotly_objects_with_result_values(result_with_markup_strings):
    target = result_with_markup_strings.target()
    figures = result_with_markup_strings.figures()
    test_rows = target.samples.query("role == 'test'")
    np.testing.assert_allclose(
        figures["Residuals"].data[1].y, test_rows["predicted"] - test_rows["reference"]
    )
    titles = " ".join(figures)
    for expected_title in (
        "Spectra after pretreatment",
        "error by number of components",
        "Selected wavelengths",
        "stability",
        "error by interval",
        "variables by step",
        "evolution of the weights",
        "coefficients with their limits",
        "T² against Q",
        "PCA screen",
        "Spread over repeated runs",
        "shuffled references",
        "SRD (%) by Model and Sample set",
        "SRD over cross-validated samples",
    ):
        assert expected_title in titles


def test_exported_tables_have_sample_ids_and_method_names(result_with_markup_strings, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(render_calibration_report(result_with_markup_strings), encoding="utf-8")
    with open_page(path) as page:
        parity = export_plot_table(page, "Predicted against reference")
        wavelengths = export_plot_table(page, "Selected wavelengths")
    target = result_with_markup_strings.target()
    expected = target.samples.set_index("sample")["predicted"]
    actual = parity.set_index("sample").loc[expected.index, f"Predicted {TARGET}"]
    np.testing.assert_allclose(actual, expected, rtol=1e-6)
    assert "" not in set(parity["sample"])
    selections = wavelengths.groupby("Method")[wavelengths.columns[3]]
    assert len(selections) == 3
    for name, positions in selections:
        np.testing.assert_allclose(positions, target.details[name].selected_positions, rtol=1e-6)


def test_exported_acceptance_plot_has_true_distances(tmp_path):
    data = simulate_mixtures(40, 30)
    grades = np.where(data.reference("analyte") > np.median(data.reference("analyte")), "a", "b")
    data = replace(data, columns=data.columns.assign(grade=grades))
    result_with_markup_strings = calibrant.fit(
        data, "grade", genuine="a", preset="quick", out=tmp_path, jobs=1
    )
    with open_page(tmp_path / "report.html") as page:
        table = export_plot_table(page, "Acceptance plot")
    # A scan's distance is the sum of its two components. The limit is a guide, and has no rows.
    distances = table.iloc[:, 3:].sum(axis=1).set_axis(table["sample"])
    expected = result_with_markup_strings.target().samples.set_index("sample")["distance"]
    np.testing.assert_allclose(distances[expected.index], expected, rtol=1e-5)
    assert "" not in distances.index


def test_report_draws_offline_and_escapes_user_text(result_with_markup_strings, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(render_calibration_report(result_with_markup_strings), encoding="utf-8")
    with open_page(path) as page:
        assert page.locator(".plot").count() >= 15
        assert not find_empty_plots(page)
        assert TARGET in page.locator("h1").text_content()
        assert page.locator("#plot-0 .xtitle").text_content() == f"Reference {TARGET}"
        for point, name in enumerate(MARKUP_STRINGS):
            assert get_hover_text(page, 0, 1, point).startswith(name)
        assert not page.locator("main :is(b, i, img, script), .plot .main-svg a").count()
