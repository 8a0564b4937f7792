"""The thresholds of group detection, in one table.

Each comment names the family of cases in ``benchmarks/groups.py`` that goes wrong without the rule.
The ``ablation`` part of that script disables one rule at a time. ICC is intraclass correlation.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class GroupThresholds:
    # Any grouping must be able to make folds.
    min_group_count: int = 8  # four days
    max_group_fraction: float = 0.4  # one lot with most rows
    min_groups_per_class: int = 3  # a class with one lot

    # The spectra must reveal it, and its rows must share their reference or their errors.
    max_spectra_p_value: float = 1e-3  # slices of the range
    min_reference_icc: float = 0.9  # repacked samples
    min_error_icc: float = 0.15  # days with drift

    # Its levels are products, and no groups, if they exceed all three of these.
    min_product_icc: float = 0.5  # days with drift
    min_within_product_z_score: float = 2.0  # large lots, random value
    min_product_error_ratio: float = 2.0  # batches with a bias

    # Candidate runs of rows, from equal references or from similar spectra.
    min_tie_fraction: float = 0.1  # random value by lot
    max_run_length_ratio: float = 2.5  # replicates after blanks
    max_step_ratio: float = 0.65  # independent classes
    max_run_length: int = 10  # products in three classes

    # Runs must look like replicates.
    min_fraction_in_runs: float = 0.6  # 8 to 11 real products
    min_sorted_spectra_icc: float = 0.3  # independent samples
    min_run_reference_icc: float = 0.99  # repacked samples
    min_run_error_icc: float = 0.6  # independent classes
