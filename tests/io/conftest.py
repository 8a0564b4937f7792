import pytest


@pytest.fixture
def save(tmp_path):
    """Return a function that writes text or bytes to a file under ``tmp_path``."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
