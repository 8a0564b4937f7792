"""Time VMD and Kennard-Stone against the fastest peer libraries, on one thread.

    python benchmarks/vmd_and_splits.py

Requires benchmarks/requirements.txt.
"""

import tracemalloc

from fast_vmdpy import VMD
from harness import load_corn, load_tablets, measure_call, print_header, print_row, simulate_spectra
from n4m.model_selection.splitters import KennardStone as PeerKennardStone

from calibrant.ops import vmd
from calibrant.split import KennardStone

SWEEP_COUNT = 499


def print_comparison(name, function, peer_function, repeats):
    seconds, peer_seconds = measure_call(function, 7)[0], measure_call(peer_function, repeats)[0]
    print_row(
        name, f"{seconds * 1e3:.1f}", f"{peer_seconds * 1e3:.1f}", f"{peer_seconds / seconds:.1f}"
    )


def main():
    print_header("Job", "Ours, ms", "Peer, ms", "Ratio")
    X = load_corn()[0]
    # A negative tolerance makes the peer run to max_iterations, which includes the initial state.
    print_comparison(
        f"VMD, 60 x 700, 5 modes, {SWEEP_COUNT} sweeps",
        lambda: vmd(X, 5, tol=0, max_sweeps=SWEEP_COUNT),
        lambda: [VMD(x, 2000, 0, 5, False, 1, -1e-300, max_iterations=SWEEP_COUNT + 1) for x in X],
        repeats=2,
    )
    X_tablets = load_tablets()[0]
    print_comparison(
        "Kennard-Stone, 400 x 597",
        lambda: next(KennardStone(0.25).split(X_tablets)),
        lambda: PeerKennardStone(0.25).split(X_tablets),
        repeats=7,
    )
    X_large = simulate_spectra(20_000, 700)[0]
    tracemalloc.start()
    seconds = measure_call(lambda: next(KennardStone(0.25).split(X_large)), 1, warm_up=False)[0]
    peak_megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    print(f"\nKennard-Stone on 20,000 x 700 (synthetic): {seconds:.0f} s, {peak_megabytes:.0f} MB")


if __name__ == "__main__":
    main()
