import json
import shutil
from pathlib import Path

import pytest

from catflow.core.errors import InputError
from catflow.datasets.files import read_systems
from catflow.potentials.checkpoint import Checkpoint, load_potential, potential_folder

STARTER = potential_folder("starter")


def test_a_checkpoint_survives_saving(tmp_path):
    original = load_potential().force_field
    original.save(tmp_path / "copy")
    copy = Checkpoint.load(tmp_path / "copy")
    assert (copy.checksum, copy.trained_on, copy.errors) == (
        original.checksum,
        original.trained_on,
        original.errors,
    )


def test_the_starter_is_small_and_has_not_seen_mini():
    assert sum(path.stat().st_size for path in STARTER.rglob("*.*")) < 10e6
    mini = {system.adslab_hash for system in read_systems(["mini"])}
    for checkpoint in load_potential().checkpoints:
        assert checkpoint.trained_on
        assert not mini.intersection(checkpoint.trained_on)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("other weights", "is not the one"),
        ("cut short", "not a readable"),
        ("newer", "needs a newer catflow"),
    ],
)
def test_a_damaged_checkpoint_is_refused(damage, cause):
    folder = Path(shutil.copytree(STARTER / "force_field", "model"))
    weights, card = folder / "weights.safetensors", folder / "model.json"
    if damage == "other weights":
        shutil.copy(STARTER / "easy" / weights.name, weights)
    elif damage == "cut short":
        weights.write_bytes(weights.read_bytes()[:5000])
    else:
        card.write_text(json.dumps(json.loads(card.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match=f"^model: .*{cause}"):
        load_potential("model")


def test_an_easy_potential_alone_is_no_potential():
    with pytest.raises(InputError, match="Easy Potential alone"):
        load_potential(STARTER / "easy")
