import json
from urllib.parse import quote

import pytest

from calibrant.workbench.server.auth import TOKEN_HEADER, Credentials
from calibrant.workbench.server.manual import MANUAL_URL, list_manual_files
from calibrant.workbench.server.routes import Api
from calibrant.workbench.uploads import MAX_UPLOAD_BYTES
from tests.workbench.data_files import write_table
from tests.workbench.driver import WorkbenchServer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    workbench = WorkbenchServer(tmp_path_factory.mktemp("guard") / "project")
    write_table(workbench.project_directory.parent / "secret.csv")
    yield workbench
    workbench.close()


def get_status(server, name, headers=None, **arguments):
    return server.send_request("POST", f"/api/{name}", json.dumps(arguments), headers)[0]


def upload_file(server, path, body=b"new", headers=None):
    code, _, content = server.send_request("PUT", f"/api/upload?path={quote(path)}", body, headers)
    return code, (json.loads(content) or {}).get("code")


@pytest.mark.slow
def test_server_uses_loopback_and_content_security_policy(server):
    assert server.url.startswith("http://127.0.0.1:")
    code, headers, content = server.send_request("GET", "/", headers={TOKEN_HEADER: None})
    assert code == 200
    assert headers["content-security-policy"].startswith("default-src 'self';")
    assert server.token.encode() not in content


@pytest.mark.slow
def test_manual_is_served_without_token(server):
    files = list_manual_files()
    image_url = next(url for url in files if url.endswith(".png"))
    page_url = next(url for url in files if url.endswith(".md"))
    status, headers, content = server.send_request("GET", image_url, headers={TOKEN_HEADER: None})
    assert (status, headers["content-type"]) == (200, "image/png")
    assert content == files[image_url].read_bytes()
    for url in (MANUAL_URL, page_url):
        status, headers, content = server.send_request("GET", url, headers={TOKEN_HEADER: None})
        assert (status, headers.get_content_type()) == (200, "text/html")
        assert b"<h1" in content


@pytest.mark.parametrize("token", [None, "", "wrong", "é"])
def test_every_endpoint_requires_token(server, token):
    names = [name for name in vars(Api) if not name.startswith("_")]
    assert {get_status(server, name, {TOKEN_HEADER: token}) for name in names} == {403}
    assert upload_file(server, "data/001/a.csv", b"", {TOKEN_HEADER: token})[0] == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "lab.example"},
        {"Host": "127.0.0.1:1"},
        {"Origin": "http://lab.example"},
        {"Origin": "null"},
    ],
)
def test_foreign_host_or_origin_is_rejected(server, headers):
    assert get_status(server, "get_state", {"Origin": f"http://{server.host}"}) == 200
    assert get_status(server, "get_state", headers) == 403
    assert server.send_request("GET", "/", headers=headers)[0] == 403


def test_ticket_is_single_use_and_only_for_sign_in():
    credentials = Credentials()
    ticket = credentials.ticket
    assert not credentials.authenticate(ticket, allow_ticket=False)
    assert credentials.authenticate(ticket, allow_ticket=True)
    assert not credentials.authenticate(ticket, allow_ticket=True)


def test_paths_outside_project_are_rejected(server):
    secret = server.project_directory.parent / "secret.csv"
    for path in ("../secret.csv", str(secret), "data/../../secret.csv", "../*.csv"):
        for name in (
            "download_file",
            "read_table",
            "read_report",
            "describe_model",
            "exclude_file",
        ):
            assert get_status(server, name, path=path) == 403
        assert get_status(server, "classify_files", path=path) == 403
        assert get_status(server, "describe_dataset", source={"spectra": [path]}) == 403
        assert get_status(server, "describe_dataset", source={"references": path}) == 403
        assert get_status(server, "describe_dataset", source={"reading": {"axis": path}}) == 403
        assert get_status(server, "start_job", action={"action": "export", "model": path}) == 403
        assert upload_file(server, path)[0] == 403
    assert server.send_request("GET", "/workbench/static/../project.py")[0] == 404


def test_symlink_out_of_project_is_rejected(server):
    link = server.project_directory / "link.csv"
    try:
        link.symlink_to(server.project_directory.parent / "secret.csv")
    except OSError:
        pytest.skip("this account may not make links")
    if not link.is_symlink():
        pytest.skip("this system makes no links")
    assert get_status(server, "download_file", path="link.csv") == 403


def test_allowed_directory_is_read_only(server, tmp_path):
    table = str(write_table(tmp_path / "meat.csv"))
    assert get_status(server, "describe_dataset", source={"spectra": [table]}) == 403
    server.call_api("allow_directory", path=str(tmp_path))
    assert server.call_api("describe_dataset", source={"spectra": [table]})["samples"] == 60
    assert upload_file(server, str(tmp_path / "new.csv"))[0] == 403
    assert get_status(server, "exclude_file", path=table) == 403


def test_upload_rejects_oversized_and_existing_files(server):
    directory = server.call_api("create_upload_directory")["folder"]
    assert upload_file(server, f"{directory}/a.csv", b"first") == (200, None)
    assert upload_file(server, f"{directory}/a.csv")[1] == "exists"
    assert (server.project_directory / directory / "a.csv").read_bytes() == b"first"
    assert upload_file(server, "workbench.json")[0] == 403
    too_long = {"Content-Length": str(MAX_UPLOAD_BYTES + 1)}
    assert upload_file(server, f"{directory}/b.csv", b"", too_long)[1] == "too_large"
    assert not (server.project_directory / directory / "b.csv").exists()


def test_malformed_request_leaves_settings_unchanged(server):
    before = server.call_api("get_state")["settings"]
    error = server.call_api("update_settings", patch={"ranges": "all"})
    assert error["code"] == "invalid_request"
    assert "ranges" in error["message"]["text"]
    _, _, content = server.send_request("POST", "/api/update_settings", "[")
    assert json.loads(content)["code"] == "invalid_request"
    assert server.call_api("get_state")["settings"] == before
