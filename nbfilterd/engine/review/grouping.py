"""Put similar messages side by side, so that they can be answered at once."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from nbfilterd.engine.review.items import ReviewItem

ALIKE = 0.6
"""The share of their word pairs that two messages from different senders must have in common."""

_WORDS_COMPARED = 80
_FEWEST_PAIRS = 8


def grouped(items: Sequence[ReviewItem]) -> list[list[ReviewItem]]:
    """One sender's mail goes together, and so do near copies. The largest groups come first; otherwise the order stays.

    Mail that is proven to be a sender's is never put with mail that only claims to be: a forgery looks just like it.
    """
    groups: list[list[ReviewItem]] = []
    by_sender: dict[object, int] = {}
    sizes: list[int] = []
    holders: defaultdict[tuple[str, str], list[int]] = defaultdict(list)  # the groups whose first message has a pair
    for item in items:
        words = (
            f"{item.excerpt.header('subject')} {(item.excerpt.text or item.excerpt.whole_text)[:1000]}".lower().split()[
                :_WORDS_COMPARED
            ]
        )
        pairs, sender = (
            set(pairwise(words)),
            (item.sender.address or item.identity, item.sender.proof),
        )
        number = by_sender.get(sender)
        if number is None and len(pairs) >= _FEWEST_PAIRS:
            shared = Counter(each for pair in pairs for each in holders.get(pair, ())).most_common()
            alike = (each for each, count in shared if count >= ALIKE * max(len(pairs), sizes[each]))
            number = next((each for each in alike if groups[each][0].sender.proof is item.sender.proof), None)
        if number is None:
            number = len(groups)
            groups.append([])
            sizes.append(len(pairs))
            for pair in pairs:
                holders[pair].append(number)
        by_sender.setdefault(sender, number)
        groups[number].append(item)
    return sorted(groups, key=lambda group: -len(group))
