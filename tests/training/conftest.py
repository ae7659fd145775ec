from dataclasses import replace

import pytest
from support import SMALL_SET

from catflow.generation.generate import generate


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """EMT relaxations of one adsorbate on one surface, at 24 lattice constants."""
    folder = tmp_path_factory.mktemp("generated")
    generate(replace(SMALL_SET, adslabs=24, adslabs_per_shard=10), folder)
    return str(folder)
