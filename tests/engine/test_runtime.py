"""The kernels under unusual runtime conditions, each in its own process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]

VMD_SCRIPT = """
import numpy as np
from calibrant.ops import vmd
print(vmd(np.cos(np.arange(50.0)), 2).sum().round(9))
"""

SCORER_SCRIPT = """
import numpy as np
from calibrant.engine import SubsetScorer
from tests.engine import reference

def check(n=13, p=11, route="direct"):
    rng = np.random.default_rng(0)
    X, y, masks = rng.normal(size=(n, p)), rng.normal(size=n), rng.random((4, p)) < 0.7
    masks[0], masks[1] = False, True
    splits = reference.make_venetian_splits(n, 6)
    scorer = SubsetScorer(X, y, splits, 3, route=route)
    assert np.allclose(scorer.score(masks), reference.compute_rmsecv(X, y, splits, masks, 3))
    coefficients = scorer.compute_coefficients(masks, 3)[1]
    assert np.allclose(coefficients, reference.fit_pls_path(X, y, 3)[-1])
    return True
"""


def run_python(code, **environment):
    process = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_corrupt_or_unwritable_cache_gives_same_result(tmp_path):
    expected = run_python(VMD_SCRIPT, NUMBA_CACHE_DIR=str(tmp_path))
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert run_python(VMD_SCRIPT, NUMBA_CACHE_DIR=str(tmp_path)) == expected
    assert index.stat().st_size
    # With only this locator, and a file in the cache path, numba has no writable directory.
    single_locator = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert (
        run_python(VMD_SCRIPT, NUMBA_CACHE_DIR=str(index / "cache"), **single_locator) == expected
    )


@pytest.mark.parametrize("setting", ["NUMBA_BOUNDSCHECK", "NUMBA_DISABLE_JIT"])
def test_kernels_stay_within_array_bounds(setting, tmp_path):
    code = """
for route in ("sample", "variable", "direct"):
    for n, p in (13, 11), (16, 8), (9, 1), (8, 131), (17, 64):
        check(n, p, route)
try:
    SubsetScorer([[np.nan], [1.0]], [1, 2], [0, 1])
except ValueError:
    print("rejected")
"""
    assert (
        run_python(SCORER_SCRIPT + code, NUMBA_CACHE_DIR=str(tmp_path), **{setting: "1"})
        == "rejected\n"
    )


def test_kernels_match_reference_without_avx512(tmp_path):
    code = "print(*(check(37, 29, route) for route in ('sample', 'variable', 'direct')))"
    generic_cpu = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    assert (
        run_python(SCORER_SCRIPT + code, NUMBA_CACHE_DIR=str(tmp_path), **generic_cpu).split()
        == ["True"] * 3
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_scorer_runs_in_threads_forks_and_worker_processes():
    code = """
import multiprocessing
from joblib import Parallel, delayed
print(*Parallel(2, prefer="threads")(delayed(check)() for _ in range(2)))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(check))
print(*Parallel(2)(delayed(check)() for _ in range(2)))
"""
    assert run_python(SCORER_SCRIPT + code).split() == ["True"] * 5


def test_cache_is_invalidated_when_callee_changes(tmp_path):
    header = "from calibrant.engine.jit import compile_kernel\n"
    caller = "from callee import inner\n@compile_kernel\ndef outer(): return inner()\n"
    (tmp_path / "caller.py").write_text(header + caller)
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import caller; print(caller.outer())"
    for value in ("1", "22"):
        (tmp_path / "callee.py").write_text(
            f"{header}@compile_kernel\ndef inner(): return {value}\n"
        )
        assert run_python(code).strip() == value
