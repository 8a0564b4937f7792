import json
import shlex
import subprocess
import sys

import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calibrant
from calibrant.workbench.jobs.quoting import format_command_line
from tests.workbench.data_files import (
    CALIBRATION_ROWS,
    DEMO_DATA,
    NEW_ROWS,
    write_scan,
    write_table,
)
from tests.workbench.driver import has_exited, wait_until

pytestmark = pytest.mark.slow

PLS = {"search": [{"models": [{"method": "PLS"}]}]}


@given(st.lists(st.text(), min_size=1))
def test_posix_quoting_round_trips(argv):
    assert shlex.split(format_command_line(argv, windows=False)) == argv


@pytest.mark.parametrize(
    ("argument", "line"),
    [
        ("fat", "x fat"),
        ("Fat (%) & oil; a,b", 'x "Fat (%) & oil; a,b"'),
        ("C:\\my scans\\", '& x "C:\\my scans\\"'),
        ("@a", 'x "@a"'),
        ("%PATH%", '& x "%PATH%"'),
        ("$(a) `b`", '& x "`$(a) ``b``"'),
        ('a" & b “c”', '& x "a`" & b `“c`”"'),
        ("a\nb", '& x "a$([char]10)b"'),
    ],
)
def test_windows_quoting_escapes_special_characters(argument, line):
    assert format_command_line(["x", argument], windows=True) == line


def test_displayed_command_reproduces_job(server):
    target = "fat (%) & 'oil'"
    write_table(
        server.project_directory / "my meat.csv",
        **{target: DEMO_DATA.reference("fat")[CALIBRATION_ROWS]},
    )
    plan = {"targets": [target], "study": "quick", "units": {target: "g/100 g"}}
    job = server.run_job(
        action="fit",
        source={"spectra": ["my meat.csv"]},
        plan=plan | {"tables": PLS | {"seed": 3}},
        ranges=[[860, 1000]],
        excluded={"M3": "spilt; see note", "M4": "mixed up"},
    )
    assert job["state"] == "done", job
    assert job["command"] in (server.project_directory / "log.txt").read_text("utf-8").splitlines()

    job_output = (server.project_directory / job["out"]).rename(server.project_directory / "made")
    line = job["command"].replace("calibrant", f'"{sys.executable}" -m calibrant', 1)
    subprocess.run(line, shell=True, cwd=server.project_directory, check=True, capture_output=True)
    shell_output = server.project_directory / job["out"]
    assert (shell_output / "study.toml").read_text("utf-8") == (
        job_output / "study.toml"
    ).read_text("utf-8")
    pd.testing.assert_frame_equal(
        *(pd.read_csv(directory / "predictions.csv") for directory in (job_output, shell_output))
    )
    exclusions = json.loads((shell_output / "summary.json").read_text("utf-8"))["targets"][target][
        "left_out"
    ]
    assert [entry["sample"] for entry in exclusions] == ["M3", "M4"]
    assert "spilt; see note" in exclusions[0]["reason"]


def test_cancel_kills_process_tree(server):
    source = {"spectra": [server.call_api("copy_demo")]}
    action = {"action": "fit", "source": source, "plan": {"targets": ["fat"], "study": "thorough"}}
    number = server.call_api("start_job", action=action)
    root = psutil.Process(int(server.get_job(number)["process"][0]))
    wait_until(lambda: root.children() or server.get_job(number)["progress"])
    tree = [root, *root.children(recursive=True)]
    server.call_api("cancel_job", number=number)
    assert server.get_job(number)["state"] == "cancelled"

    wait_until(lambda: all(map(has_exited, tree)))
    server.call_api("cancel_job", number=number)
    assert server.get_job(number)["state"] == "cancelled"


def find_standby_processes(server, action):
    server.call_api("preview_study", action=action)
    children = psutil.Process(server.process.pid).children(recursive=True)
    return [child for child in children if not has_exited(child) and "standby" in child.cmdline()]


def test_standby_process_gives_same_fit_and_exits_with_server(server):
    write_table(server.project_directory / "meat.csv")
    plan = {"targets": ["fat"], "study": "quick", "tables": PLS}
    action = {"action": "fit", "source": {"spectra": ["meat.csv"]}, "plan": plan}
    cold = server.run_job(**action)
    standby_processes = find_standby_processes(server, action)
    warm = server.run_job(**action)
    assert int(warm["process"][0]) in [process.pid for process in standby_processes]
    tables = (
        pd.read_csv(server.project_directory / job["out"] / "predictions.csv")
        for job in (cold, warm)
    )
    pd.testing.assert_frame_equal(*tables)
    wait_until(lambda: "Report:" in server.call_api("read_output", number=warm["number"]))

    idle = find_standby_processes(server, action)
    assert idle
    server.kill()
    wait_until(lambda: all(map(has_exited, idle)))
    server.start()


def test_date_column_is_not_a_class_target(server):
    days = [f"{row % 4 + 13}.03.2024" for row in range(len(DEMO_DATA.take(CALIBRATION_ROWS)))]
    write_table(server.project_directory / "meat.csv", measured=days)
    columns = server.call_api("describe_dataset", source={"spectra": ["meat.csv"]})["columns"]
    assert {column["name"]: column["role"] for column in columns}["measured"] == "label"


def test_failed_job_reports_code_and_option(server):
    write_table(server.project_directory / "meat.csv")
    job = server.run_job(action="fit", source={"spectra": ["meat.csv"]}, plan={})
    error = job["problem"]
    assert (job["state"], error["code"], error["option"]) == ("failed", "target_required", "target")
    assert {"type": "option", "name": "target", "value": None} in error["message"]["parts"]


def test_watch_stops_with_server_and_resumes_on_restart(server):
    model = calibrant.fit(DEMO_DATA.take(CALIBRATION_ROWS), "fat", study=PLS, jobs=1).model
    model.save(server.project_directory / "fat.calibrant")
    (inbox := server.project_directory / "inbox").mkdir()
    write_scan(inbox / "first.jdx", NEW_ROWS[0])
    action = {"routine": {"model": "fat.calibrant"}, "source": {"spectra": ["inbox"]}}
    job = server.get_job(server.call_api("start_job", action={"action": "watch"} | action))

    def read_predicted_ids():
        return [row[0] for row in server.call_api("read_table", path=job["out"])["rows"]]

    wait_until(read_predicted_ids)
    watcher = psutil.Process(int(job["process"][0]))
    server.kill()
    wait_until(lambda: has_exited(watcher))
    write_scan(inbox / "second.jdx", NEW_ROWS[1])
    server.start()
    wait_until(lambda: len(read_predicted_ids()) > 1)
    assert read_predicted_ids() == ["first", "second"]


def test_resume_rejects_edited_job_arguments(server):
    write_table(server.project_directory / "meat.csv")
    job = server.run_job(action="choose", source={"spectra": ["meat.csv"]}, count=3)
    job_directory = server.project_directory / ".workbench/jobs/001"
    server.kill()
    (job_directory / "events.jsonl").unlink()
    definition = (job_directory / "job.json").read_text().replace(job["out"], "../outside.csv")
    (job_directory / "job.json").write_text(definition)
    server.start()
    assert server.call_api("resume_job", number=1)["code"] == "job_arguments_changed"
