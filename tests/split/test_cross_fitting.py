import numpy as np

from calibrant.split.cross_fitting import apply_out_of_fold_selection


def test_each_row_uses_the_choice_of_the_other_folds():
    folds = np.array([2, 0, 2, 5, 0, 5, 5])
    values = np.arange(14.0).reshape(7, 2)
    actual = apply_out_of_fold_selection(
        folds,
        lambda fold, training_mask: (fold, values[training_mask].sum()),
        lambda choice, validation_mask: values[validation_mask] + choice,
    )
    expected = [values[row] + (fold, values[folds != fold].sum()) for row, fold in enumerate(folds)]
    np.testing.assert_array_equal(actual, expected)
