import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from calibrant.data import CalibrantError
from calibrant.model import is_model_file, load
from calibrant.model.provenance import compute_data_hash
from calibrant.model.serialization.archive import DOCUMENT_NAME
from tests.assertions import raises_code
from tests.model.helpers import make_mixtures, with_columns


@pytest.fixture
def saved_model_path(model, tmp_path):
    model.save(tmp_path / "model.calibrant")
    return tmp_path / "model.calibrant"


def rewrite_archive(saved_model_path, change, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(saved_model_path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members.pop(DOCUMENT_NAME))
    change(document, members)
    with zipfile.ZipFile(saved_model_path, "w", compression) as archive:
        for name, content in ({DOCUMENT_NAME: json.dumps(document)} | members).items():
            archive.writestr(name, content)


def get_linear_step(document):
    chain = document["content"]["targets"][0]["operation"]
    while chain["$operation"] == "chain":
        chain = chain["fields"]["steps"]["$tuple"][-1]
    return chain


def make_intercept_edit(amount):
    def edit(document, _):
        get_linear_step(document)["fields"]["intercept"] += amount

    return edit


def make_coefficients_edit(array):
    def edit(document, members):
        content = io.BytesIO()
        np.save(content, array)
        members[get_linear_step(document)["fields"]["coefficients"]["$array"] + ".npy"] = (
            content.getvalue()
        )

    return edit


@pytest.mark.slow
def test_loaded_model_predicts_and_saves_identically(model, new_scans, saved_model_path):
    loaded = load(saved_model_path)
    pd.testing.assert_frame_equal(loaded.predict(new_scans), model.predict(new_scans), rtol=1e-12)
    assert model.provenance["data_hash"] in loaded.describe()
    loaded.save(saved_model_path.with_name("copy.bin"))
    assert saved_model_path.with_name("copy.bin").read_bytes() == saved_model_path.read_bytes()
    assert is_model_file(saved_model_path.with_name("copy.bin"))
    assert not is_model_file(__file__)


def test_load_accepts_rezipped_file_and_rounding_differences(saved_model_path):
    rewrite_archive(saved_model_path, make_intercept_edit(1e-8))
    assert list(load(saved_model_path).targets) == ["analyte", "interferent_1"]


@pytest.mark.parametrize(
    ("change", "code", "detail"),
    [
        (lambda document, _: document.update(format=3), "upgrade", "format 3"),
        (
            lambda document, _: get_linear_step(document).update({"$operation": "x"}),
            "upgrade",
            "'x'",
        ),
        (lambda _, members: members.popitem(), "corrupt_model", "missing"),
        (lambda document, _: document["content"].update(targets=[]), "corrupt_model", "no targets"),
        (lambda _, members: members.update({"x.npy": bytes(30_000_000)}), "zip_bomb", "30,0"),
        (make_intercept_edit(0.01), "check_spectra_mismatch", "'analyte'"),
        (make_coefficients_edit(np.ones(3)), "corrupt_model", ""),
        (make_coefficients_edit(np.array([{}], dtype=object)), "corrupt_model", "pickle"),
    ],
)
def test_load_rejects_invalid_file_and_names_it(saved_model_path, change, code, detail):
    rewrite_archive(saved_model_path, change)
    with raises_code(code) as caught:
        load(saved_model_path)
    assert saved_model_path in caught.value.message.values.values()
    assert detail in caught.value.message


@pytest.mark.slow
def test_truncated_or_corrupted_file_never_changes_predictions(model, new_scans, saved_model_path):
    original, rng = saved_model_path.read_bytes(), np.random.default_rng(0)
    for size in (0, 10, len(original) // 2, len(original) - 1):
        saved_model_path.write_bytes(original[:size])
        with raises_code("corrupt_model"):
            load(saved_model_path)
    for byte_offset in [
        *rng.integers(len(original), size=60),
        *range(len(original) - 100, len(original)),
    ]:
        saved_model_path.write_bytes(
            original[:byte_offset]
            + bytes([original[byte_offset] ^ 0x10])
            + original[byte_offset + 1 :]
        )
        try:
            loaded = load(saved_model_path)
        except CalibrantError:
            continue
        pd.testing.assert_frame_equal(loaded.predict(new_scans), model.predict(new_scans))


def test_interrupted_save_preserves_existing_file(model, saved_model_path, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    before = saved_model_path.read_bytes()
    monkeypatch.setattr(np, "save", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(saved_model_path, overwrite=True)
    assert saved_model_path.read_bytes() == before
    assert list(saved_model_path.parent.iterdir()) == [saved_model_path]


def test_data_hash_depends_on_spectra_and_references():
    changed = make_mixtures()
    changed.X[3, 3] += 1e-12
    variants = [
        make_mixtures(),
        make_mixtures(),
        changed,
        with_columns(make_mixtures(), analyte="1"),
    ]
    assert len(set(map(compute_data_hash, variants))) == 3
