"""Conversion of a ``Dataset`` to a table that ``read`` parses back without loss."""

import pandas as pd

from calibrant.data import Dataset
from calibrant.io.tables.grid import make_unique_names


def tidy_table(dataset: Dataset) -> pd.DataFrame:
    """Return ``dataset`` as a table with one row per spectrum.

    Parameters
    ----------
    dataset : Dataset
        The spectra with their IDs, references and labels.

    Returns
    -------
    DataFrame
        The columns ``sample``, ``quantity`` if it is known, the references and labels, and then
        one column per channel.

    Examples
    --------
    >>> from calibrant import Axis, Dataset
    >>> dataset = Dataset([[0.25, 0.27]], Axis([1100, 1102], "nm"), ["A1"])
    >>> list(tidy_table(dataset).columns)
    ['sample', '1100 nm', '1102 nm']
    """
    leading_columns = {
        "sample": dataset.ids,
        **({"quantity": dataset.quantity} if dataset.quantity else {}),
    }
    labels = pd.concat([pd.DataFrame(leading_columns), dataset.columns], axis=1)
    labels.columns = make_unique_names([str(name) for name in labels.columns])
    return pd.concat([labels, pd.DataFrame(dataset.X, columns=dataset.axis.labels)], axis=1)
