import pytest

from calibrant.data.replicate_suffix import strip_replicate_suffix


@pytest.mark.parametrize("include_ambiguous", [False, True])
@pytest.mark.parametrize(
    "sample_id", ["A12.0", "A12_1", "A12-b", "A12 (2)", "A12_rep3", "A12 Replicate 2", "A12_00001"]
)
def test_conventional_suffix_is_always_stripped(sample_id, include_ambiguous):
    assert strip_replicate_suffix(sample_id, include_ambiguous=include_ambiguous) == "A12"


@pytest.mark.parametrize("sample_id", ["A12a", "A12r2", "A12/2", "A12_run2", "A12_x", "A12 (b)"])
def test_ambiguous_suffix_is_stripped_only_on_request(sample_id):
    assert strip_replicate_suffix(sample_id) == sample_id
    assert strip_replicate_suffix(sample_id, include_ambiguous=True) == "A12"


@pytest.mark.parametrize("sample_id", ["A12", "wheat", "12", "_1", "", "A12_old", "A" * 300 + "_1"])
def test_id_without_suffix_is_unchanged(sample_id):
    assert strip_replicate_suffix(sample_id, include_ambiguous=True) == sample_id
