"""Reports and jobs that earlier releases saved are shown whole."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from calibrant.cli.job import RUNNER_COMMAND
from calibrant.workbench.jobs.actions import Action
from calibrant.workbench.jobs.manager import JobManager
from calibrant.workbench.project import Project
from calibrant.workbench.views.job import build_job_view
from calibrant.workbench.views.outputs import read_report_sections
from tests.releases.archives import extract_archive
from tests.workbench.driver import WorkbenchServer, open_checked_page


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = extract_archive("55fa546-project", tmp_path_factory.mktemp("project"))
    return Project(extract_archive("49f453a-result", directory))


def iter_blocks(blocks):
    for block in blocks:
        yield block
        yield from iter_blocks(block.get("blocks", ()))


def read_blocks(project, path):
    return list(
        iter_blocks(read_report_sections(project, project.resolve_project_path(path))["sections"])
    )


def list_texts(block):
    """Return the texts of ``block`` in the order of the HTML page."""
    texts = [block.get("title"), block.get("text"), block.get("caption")]
    texts += [*block.get("items", ()), *block.get("lines", ())]
    texts += [text for row in (*block.get("tiles", ()), *block.get("entries", ())) for text in row]
    if "roles" in block:
        texts += ["Name", "Signature", "Date", *block["roles"]]
    columns = [[column["name"], *column["cells"]] for column in block.get("columns", ())]
    return [
        *texts,
        *(cell for row in zip(*columns, strict=True) for cell in row),
        block.get("note"),
    ]


@pytest.mark.parametrize(
    "path",
    [
        "result/report.html",
        "runs/001-analyte/report.html",
        "runs/002-grade/report.html",
        "runs/003-grade/report.html",
        "runs/004-update/report.html",
        "comparisons/001/compare.html",
        "validations/001/validation.html",
    ],
)
def test_migration_keeps_every_text_and_chart(project, path):
    page = project.resolve_project_path(path).read_text("utf-8")
    body = page[page.index("<section") : page.index("<footer>")]
    expected = html.unescape(re.sub(r"<span>Figure \d+</span>|<[^>]*>", "", body))
    blocks = read_blocks(project, path)
    actual = "".join(text or "" for block in blocks for text in list_texts(block))
    assert "".join(actual.split()) == "".join(expected.split())
    charts = [block for block in blocks if block["type"] == "chart"]
    assert len(charts) == body.count("<figure")
    assert all(chart["data"] and chart["layout"]["height"] for chart in charts)


def test_migrated_acceptance_plot_has_sample_ids_and_true_distances(project):
    blocks = read_blocks(project, "runs/003-grade/report.html")
    chart = next(block for block in blocks if block.get("title") == "Acceptance plot")
    distances = pd.concat(
        pd.Series(trace["meta"]["x"] + trace["meta"]["y"], trace["customdata"])
        for trace in chart["data"][1:]
    )
    expected = pd.read_csv(
        project.resolve_project_path("runs/003-grade/predictions.csv"), index_col="sample"
    )
    np.testing.assert_allclose(distances[expected.index], expected["distance"], rtol=1e-4)


def test_stored_jobs_keep_their_state_messages_and_command(project):
    jobs = JobManager(project, RUNNER_COMMAND).list_jobs()
    views = [build_job_view(project, job) for job in jobs]
    assert [view["state"] for view in views[:9]] == [*["done"] * 8, "failed"]
    assert all(view["summary"]["targets"][0]["headline"] for view in views[:4])
    assert views[8]["problem"]["message"]["parts"] == [jobs[8].error]
    for job in jobs:
        action = TypeAdapter(Action).validate_python(job.action)
        assert action.build_command(project, job.serial).argv == job.argv


def test_workbench_shows_project_of_previous_release(browser, tmp_path):
    directory = extract_archive("55fa546-project", tmp_path)
    stored_settings = json.loads((directory / "workbench.json").read_bytes())
    events = (directory / ".workbench/jobs/009/events.jsonl").read_text("utf-8")
    stored_error = json.loads(events.splitlines()[-1])["problem"]["message"]
    server = WorkbenchServer(directory)
    try:
        state = server.call_api("get_state")
        assert state["settings"] == stored_settings
        jobs = {job["number"]: job for job in state["jobs"]}
        assert sorted(jobs) == list(range(1, 11))
        assert server.call_api("read_table", path=jobs[7]["out"])["total"] > 0
        with open_checked_page(browser, server) as page:
            for number in range(1, 6):
                page.goto(f"http://{server.host}/#/results/{number}")
                summary = jobs[number]["summary"]
                text = summary["targets"][0]["headline"] if summary else "For analyte"
                page.locator(".callout .headline", has_text=text).first.wait_for()
                page.locator(".plot .point").first.wait_for(state="attached")
            page.goto(f"http://{server.host}/#/results/9")
            page.get_by_text(stored_error).wait_for()
    finally:
        server.close()
