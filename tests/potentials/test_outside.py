import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catflow import InputError
from catflow.flows.relax import RelaxMaker
from catflow.potentials import families, outside
from catflow.potentials.checkpoint import load_potential, potential_folder
from catflow.potentials.loading import get_potential
from catflow.potentials.specs import Spec, parse_spec

EMT = "ase.calculators.emt:EMT"
SOURCE = "from ase.calculators.emt import EMT\ndef make(**_):\n    return EMT()\n"

literals = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(), st.lists
)


@given(
    st.sampled_from([EMT, "uma-oc20", "/a (b)/model.py:make"]),
    st.dictionaries(st.from_regex(r"k[a-z_]{0,5}", fullmatch=True), literals, max_size=3),
)
def test_a_spec_survives_being_text(target, arguments):
    assert parse_spec(str(Spec(target, arguments))) == (target, arguments)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("sevennet0", "did you mean 'sevennet-0'"),
        ("runs/absent", "or give a checkpoint's folder"),
        ("ase.calculators.emt:EMTT", "has no attribute 'EMTT'"),
        ("ase.units:Bohr", "is no class or function"),
        ("absent.py:make", "No such file"),
        ("__main__:make", "a worker has another __main__"),
        ("ase:Atoms", "expected an ASE calculator"),
        ("ase.calculators.emt:EMT(5)", "by name and as a Python literal"),
        ("ase.calculators.emt:EMT(a=open('made', 'w'))", "by name and as a Python literal"),
        ("ase.calculators.emt:EMT(a=1, a=2)", "each argument once"),
        ("ase.calculators.mixing:SumCalculator(calc=1)", "unexpected keyword argument 'calc'"),
    ],
)
def test_a_wrong_name_is_refused_with_its_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        get_potential(name).force_field.load()
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("uma-oc20", "uma"),
        ("sevennet-oc20", "sevennet"),
        ("sevennet-0", "sevennet"),
        ("mace-oc20", "mace"),
        ("nequix-omat-1", "teacher"),
        ("mace.calculators:mace_mp", "mace"),
    ],
)
def test_a_missing_package_names_its_extra(name, extra, monkeypatch):
    for module in families.INSTALL:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"is missing; .*`{extra}` extra"):
        get_potential(name)
    assert f"\n{extra} = [" in (Path(__file__).parents[2] / "pyproject.toml").read_text()


def test_a_key_follows_the_code_the_arguments_the_weights_and_the_version(monkeypatch):
    def key(name="model.py:make(weights='w.pt', scale=1)", **fields):
        return RelaxMaker(potential=name, **fields).fingerprint

    Path("model.py").write_text(SOURCE)
    Path("w.pt").write_text("1")
    Path("copy.pt").write_text("1")
    keys = [key(), key(easy="starter"), key("model.py:make(weights='w.pt', scale=2)")]
    assert key("./model.py:make( scale=1, weights='copy.pt')") == keys[0]
    Path("w.pt").write_text("2")
    keys.append(key())
    Path("model.py").write_text(SOURCE + "changed = True\n")
    keys += [key(), key(EMT)]
    monkeypatch.setattr(outside, "version", lambda _: "99")
    keys.append(key(EMT))
    assert len(set(keys)) == len(keys)


def test_a_word_is_no_path_because_a_folder_has_its_name():
    Path("oc20").mkdir()
    spec = parse_spec("a:b(head='oc20', weights='./oc20', directory='./oc20')").absolute()
    assert spec.arguments == {
        "head": "oc20",
        "weights": f"{Path.cwd()}/oc20",
        "directory": "./oc20",
    }


def test_choosing_the_easy_potential():
    starter, folder = load_potential().easy.checksum, potential_folder("starter")
    assert get_potential(EMT).easy is get_potential("starter", "none").easy is None
    for easy in ("starter", folder, folder / "easy"):
        assert get_potential(EMT, easy).easy.checksum == starter
    with pytest.raises(InputError, match="nor a folder with an Easy Potential"):
        get_potential(EMT, folder / "force_field")
    assert RelaxMaker(potential=EMT, easy="starter", protocol="mlff").networks.easy is None
