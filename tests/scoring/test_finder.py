import numpy as np
import pytest

from nbfilterd.model.tally import Tally, TieredTally

CHANCE = np.random.default_rng(0)
KEYS = {
    "hashes": CHANCE.integers(0, 2**32, 80_000, np.uint32),
    "feature indexes": CHANCE.integers(5, 2**20 - 5, 80_000, np.uint32),
    "wide": CHANCE.integers(0, 2**64, 80_000, np.uint64),
    "consecutive": np.arange(2**16, dtype=np.uint32),
    "crowded at both ends": np.concatenate([np.arange(40_000), 2**32 - 1 - 3 * np.arange(40_001)]).astype(np.uint32),
}


@pytest.mark.parametrize("kind", KEYS)
def test_a_large_tiered_gives_the_same_values_before_and_after_it_has_a_directory(kind):
    keys = np.unique(KEYS[kind])
    held = dict(zip(keys.tolist(), range(1, len(keys) + 1), strict=True))
    tiered = TieredTally().plus(Tally(keys, np.array(list(held.values()))))
    extremes = np.array([0, np.iinfo(keys.dtype).max], keys.dtype)
    for wanted in (keys[:9], np.concatenate([keys, keys - 1, keys + 1, extremes]), keys[:9], keys[:0]):
        assert tiered.take(wanted).tolist() == [held.get(key, 0) for key in wanted.tolist()]
    assert tiered.tiers[0].finder._directory is not None


def test_the_directory_never_outlives_its_keys():
    keys = np.unique(KEYS["hashes"])
    tiered = TieredTally().plus(Tally(keys[::4], np.ones(len(keys[::4]), np.int64)))
    expected = np.zeros(len(keys), np.int64)
    expected[::4] = 1
    for step in (1, 500, 3, 2):
        assert np.array_equal(tiered.take(keys), expected)
        tiered = tiered.plus(Tally(keys[::step], np.ones(len(keys[::step]), np.int64)))
        expected[::step] += 1
    assert np.array_equal(tiered.take(keys), expected)
