from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nbfilterd.model.tally import Tally, TieredTally

SMALL = st.dictionaries(st.integers(0, 300), st.sampled_from([-1, 1, 1 << 32]), max_size=6)


def tally(values):
    keys = sorted(values)
    return Tally(np.array(keys, np.uint32), np.array([values[key] for key in keys], np.int64))


@given(st.lists(SMALL, max_size=30))
def test_a_ledger_is_the_sum_of_its_changes_whether_they_are_merged_or_inserted(changes):
    ledger, expected = TieredTally(), Counter()
    for change in [dict.fromkeys(range(50, 250, 3), 1), *changes]:
        ledger = ledger.plus(tally(change))
        expected.update(change)
    assert ledger.take(np.arange(301)).tolist() == [expected[key] for key in range(301)]
    assert ledger.total().equals(tally({key: value for key, value in expected.items() if value}))
