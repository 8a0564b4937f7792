import pytest

import calibrant
from calibrant.base import Model, Regressor, registry
from calibrant.base.registry import ROLES, find_method, get_methods
from calibrant.ops import Linear
from calibrant.preprocess import SavitzkyGolay
from calibrant.split import KennardStone
from tests.assertions import raises_code, warns_code


class FirstChannel(Regressor):
    def _learn(self, data):
        return Linear(1.0 * (data.axis.values == data.axis.values[0]), 0.0)


@pytest.fixture(autouse=True)
def empty_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    registry._load_plugin_methods.cache_clear()
    yield
    registry._load_plugin_methods.cache_clear()


def test_builtin_lookup_does_not_read_entry_points(monkeypatch):
    monkeypatch.setattr(registry, "entry_points", None)
    assert find_method("pretreatment", "savitzky-golay") == ("SavitzkyGolay", SavitzkyGolay)
    assert find_method("splitter", "Kennard Stone") == ("kennard_stone", KennardStone)


def test_estimator_role_matches_its_table():
    assert all(get_methods(role) for role in ROLES)
    for role in ROLES[:3]:
        assert {method.role for method in get_methods(role).values()} == {role}


def test_register_adds_method_to_its_role_and_replaces_same_name():
    assert find_method("model", "first_channel") is None
    assert calibrant.register(FirstChannel) is FirstChannel
    assert find_method("model", "first_channel") == ("FirstChannel", FirstChannel)
    assert find_method("selection", "FirstChannel") is None
    replacement = calibrant.register(type("FirstChannel", (FirstChannel,), {}))
    assert get_methods("model")["FirstChannel"] is replacement


@pytest.mark.parametrize("candidate", [dict, len, FirstChannel(), Model])
def test_register_rejects_non_estimators(candidate):
    with raises_code("not_a_method"):
        calibrant.register(candidate)


@pytest.mark.parametrize("name", ["PLS", "Snv"])
def test_register_rejects_builtin_names(name):
    with raises_code("method_name_conflict", builtin_name=name.upper()):
        calibrant.register(type(name, (FirstChannel,), {}))


def test_broken_plugin_does_not_hide_other_plugins(tmp_path, monkeypatch):
    (info := tmp_path / "lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        f"[calibrant.methods]\nbroken = lab_missing:Gone\nfirst = {__name__}:FirstChannel\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with warns_code("plugin_load_failed", value="lab_missing:Gone"):
        assert find_method("model", "firstchannel") == ("FirstChannel", FirstChannel)
    assert {"PLS", "FirstChannel"} <= set(get_methods("model"))
