import numpy as np
import pytest

import calibrant
from calibrant.data import Dataset
from calibrant.data.synthetic import simulate_mixtures
from tests.report.browser import MARKUP_STRINGS, find_empty_plots, open_page

READ_SPECTRA_CANVASES = (
    "[...document.querySelectorAll('#plot-0 canvas')].map((canvas) => canvas.toDataURL())"
)


@pytest.mark.slow
def test_page_colors_and_links_plots_and_escapes_user_text(tmp_path):
    data = simulate_mixtures(100, 60)
    X = data.X.copy()
    X[5, 3], X[6], X[7, 3] = np.nan, 1, np.inf
    columns = data.columns.assign(**{MARKUP_STRINGS[0]: MARKUP_STRINGS * 20})
    ids = [f"{MARKUP_STRINGS[row % 5]}{row}" for row in range(100)]
    exploration = calibrant.explore(
        Dataset(X, data.axis, ids, columns), pretreat="SNV", out=tmp_path
    )
    with open_page(tmp_path / "explore.html") as page:
        page.wait_for_selector("body[data-coloured=analyte]")
        spectra_by_analyte, _ = page.evaluate(READ_SPECTRA_CANVASES)
        page.get_by_label("Colour by").select_option(label=MARKUP_STRINGS[0])
        page.wait_for_selector("body[data-coloured^='<script>']")
        spectra_by_label, empty_selection = page.evaluate(READ_SPECTRA_CANVASES)
        assert spectra_by_label != spectra_by_analyte
        assert MARKUP_STRINGS[1] in page.inner_text(".legend:not(g)")

        page.get_by_label("Up", exact=True).select_option(index=2)
        page.locator(".ytitle", has_text="PC3").wait_for()
        page.locator(".legendtext", has_text="PC3").wait_for()
        assert find_empty_plots(page) == []

        scores = exploration.scores
        point = scores.loc[scores["PC3"].idxmax()]
        plot = page.get_by_role("img", name="Scores", exact=True)
        plot.scroll_into_view_if_needed()
        (left, right), (bottom, top) = plot.evaluate(
            "({ layout }) => [layout.xaxis.range, layout.yaxis.range]"
        )
        area = plot.locator(".nsewdrag").bounding_box()
        x = area["x"] + area["width"] * (point["PC1"] - left) / (right - left)
        y = area["y"] + area["height"] * (top - point["PC3"]) / (top - bottom)
        page.mouse.move(x, y)
        assert plot.locator(".tip").inner_text().startswith(point["sample"])
        page.mouse.click(x, y)
        assert page.evaluate(READ_SPECTRA_CANVASES)[1] != empty_selection
