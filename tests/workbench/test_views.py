"""The JSON views of data sets, messages and reports."""

import json

import pytest

from calibrant.data import CalibrantError, Option
from calibrant.data.messages import SampleIds, make_warning
from calibrant.report.page.blocks import Bullets, Callout, Section
from calibrant.report.page.renderer import render_page
from calibrant.workbench.jobs.events import parse_stored_message
from calibrant.workbench.project import Project
from calibrant.workbench.views.data import build_dataset_view
from calibrant.workbench.views.messages import serialize_error, serialize_message
from calibrant.workbench.views.outputs import read_report_sections
from tests.assertions import raises_code
from tests.study.helpers import make_dataset
from tests.workbench.data_files import DEMO_DATA


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def make_sample_ids_message_part(*ids, rest=""):
    return {"type": "samples", "ids": ids, "rest": rest}


def test_censored_references_count_as_samples():
    data = make_dataset(DEMO_DATA.X[:6], fat=["<5", "6", "7", "", "9", ">20"])
    (column,) = build_dataset_view(data)["columns"]
    assert column.samples == 5


def test_message_parts_separate_paths_samples_and_options(project):
    path, samples = project.directory / "data" / "001" / "a.csv", SampleIds("ABC", limit=2)
    message = make_warning("example", t"{path}: {samples}. Use {Option('unit', 'nm')}.")
    assert serialize_message(project, message) == {
        "code": "example",
        "text": "a.csv: A, B and 1 more. Use --unit nm.",
        "parts": [
            {"type": "path", "text": "a.csv"},
            ": ",
            make_sample_ids_message_part("A", "B", rest=" and 1 more"),
            ". Use ",
            {"type": "option", "name": "unit", "value": "nm"},
            ".",
        ],
    }


def test_exclude_option_lists_each_sample_once(project):
    option = Option("exclude", ("A,scan=2,target=fat", "B,target=fat", "B,target=oil"))
    assert serialize_message(project, make_warning("example", t"{option}"))["parts"] == [
        {"type": "option", "name": "exclude", "value": None},
        " ",
        make_sample_ids_message_part("A"),
        " (scan 2)",
        ", ",
        make_sample_ids_message_part("B"),
    ]


def test_path_outside_project_is_not_shortened(project):
    text = "/share/data/2024/a.csv is empty."
    assert serialize_message(project, text)["parts"] == [text]


def test_error_source_is_relative_to_project(project):
    error = CalibrantError("Empty.", code="empty").add_source(
        project.directory / "data" / "001" / "a.csv"
    )
    view = serialize_error(project, error.message)
    assert (view["source"], view["message"]["text"]) == ("data/001/a.csv", "a.csv: Empty.")


def test_error_event_without_record_keeps_its_attributes():
    stored = {
        "message": "No {unit}.",
        "code": None,
        "source": "a",
        "option": "unit",
        "choices": ["nm"],
    }
    message = parse_stored_message(json.loads(json.dumps(stored)))
    assert (message, message.option, message.choices) == ("No {unit}.", "unit", ("nm",))


def test_report_view_has_message_parts_and_page_has_flags(project):
    message = make_warning("example", t"Check {SampleIds(['</script>'])}: {Option('align', True)}")
    inner = Section("Inner", [Bullets([message, "plain"])])
    page = render_page("Title", "", [Section("Outer", [Callout("bad", message), inner])])
    (path := project.directory / "report.html").write_text(page, "utf-8")
    assert "<li>Check &lt;/script&gt;: --align</li>" in page
    callout, section = read_report_sections(project, path)["sections"][0]["blocks"]
    assert callout["title"] == serialize_message(project, message)
    assert section["blocks"][0]["items"] == [callout["title"], "plain"]


def test_truncated_report_is_rejected(project):
    page = render_page("Title", "", [Section("Outer", [Callout("bad", "Headline")])])
    (path := project.directory / "report.html").write_text(page[: page.index("Headline")], "utf-8")
    with raises_code("damaged_report"):
        read_report_sections(project, path)
