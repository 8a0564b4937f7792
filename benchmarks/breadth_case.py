"""The workload and case types of ``python -m benchmarks.breadth``."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from calibrant.data import Dataset, Floats
from calibrant.data.synthetic import simulate_mixtures


@dataclass(eq=False)
class Workload:
    """Synthetic spectra of one size, and a directory for the files derived from them."""

    n_samples: int
    n_variables: int
    directory: Path
    cleanup: ExitStack
    seed: int = 0

    @cached_property
    def data(self) -> Dataset:
        return simulate_mixtures(self.n_samples, self.n_variables, seed=self.seed)

    @cached_property
    def y(self) -> Floats:
        return self.data.reference("analyte")

    @cached_property
    def table(self):
        """The data as a tidy table: sample ID, reference value, then one column per variable."""
        table = self.data.spectra.round(6)
        table.insert(0, "analyte", self.y.round(3))
        return table.reset_index()

    @cached_property
    def csv_path(self) -> Path:
        path = self.directory / f"spectra{self.seed}.csv"
        self.table.to_csv(path, index=False)
        return path


# Runs the untimed setup and returns the function to time.
Prepare = Callable[[Workload], Callable[[], object]]


@dataclass(frozen=True)
class Case:
    """A calibrant call to time, and optionally the equivalent call of a peer library."""

    name: str
    prepare: Prepare
    peer_name: str = ""
    prepare_peer: Prepare | None = None
    # False if the input size is fixed, so that only the first workload is timed.
    is_scalable: bool = True
    # False if only the first call after the setup is representative, so that there is no warm-up.
    is_repeatable: bool = True
