"""Five small studies whose outputs are pinned, so that a refactoring can prove it changed none.

After an intended change of results, run ``python -m tests.pinned.studies`` and review the diff.
"""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import calibrant

EXPECTED_DIRECTORY = Path(__file__).with_name("expected")
# These keys hold times, paths, library versions, and hashes of files that contain those.
_VOLATILE_KEYS = {"provenance", "created", "versions", "model_file"}

FIT_OPTIONS = {
    "regression": {"target": ["fat", "water"], "split": "set"},
    "classes": {"target": "grade", "split": "set", "preset": "quick"},
    "one_class": {"target": "grade", "genuine": "lean", "split": "set", "preset": "quick"},
    "grouped": {"target": "protein", "group": "lot", "preset": "quick"},
    "updated": {"target": "fat", "preset": "quick"},
}


def write_inputs():
    """Write 60 calibration spectra and 24 new ones, from the demo, to the working directory."""
    data = calibrant.demo_data()
    data = data.take(np.sort(np.unique(data.X, axis=0, return_index=True)[1])[::2][:84])
    row_indices = np.arange(len(data))
    table = pd.DataFrame({"sample": [f"M{row}" for row in row_indices]}).assign(
        **{name: data.reference(name) for name in ("fat", "water", "protein")},
        grade=np.array(["lean", "medium", "rich"])[np.digitize(data.reference("fat"), [12, 28])],
        lot=[f"L{row // 5}" for row in row_indices],
        set=np.where(row_indices % 4 == 3, "test", "cal"),
    )
    table = table.join(data.spectra.iloc[:, ::3].reset_index(drop=True))
    table[:60].to_csv("calibration.csv", index=False)
    table[60:].to_csv("new.csv", index=False)


def run_study(name, output_directory):
    """Fit, predict and validate in ``output_directory``. Return each pinned file's text by name."""
    with chdir(output_directory):
        write_inputs()
        calibrant.fit("calibration.csv", out="fit", jobs=1, **FIT_OPTIONS[name])
        calibrant.validate("fit/model.calibrant", "new.csv", out="validation")
        model_path = "fit/model.calibrant"
        if name == "updated":
            calibrant.update("fit", "new.csv", out="update", jobs=1)
            model_path = "update/model.calibrant"
        calibrant.predict(model_path, "new.csv", out="predicted/predictions.csv")
        paths = sorted(path for path in Path().glob("*/*") if path.suffix in (".csv", ".json"))
        return {path.as_posix(): _read_stable_text(path) for path in paths}


def _read_stable_text(path):
    text = path.read_text("utf-8-sig")
    if path.suffix == ".csv":
        return text
    return json.dumps(json.loads(text, object_hook=_drop_volatile_keys), indent=1) + "\n"


def _drop_volatile_keys(record):
    return {key: value for key, value in record.items() if key not in _VOLATILE_KEYS}


def write_expected_outputs(directory):
    for name in FIT_OPTIONS:
        shutil.rmtree(directory / name, ignore_errors=True)
        with TemporaryDirectory() as output_directory:
            for file_name, text in run_study(name, output_directory).items():
                path = directory / name / file_name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, "utf-8", newline="\n")


if __name__ == "__main__":
    write_expected_outputs(Path(sys.argv[1]) if sys.argv[1:] else EXPECTED_DIRECTORY)
