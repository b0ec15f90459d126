"""Any order of learn, relearn, forget, undo and expire leaves the sum of the surviving lessons."""

import tempfile
import time

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from nbfilterd.common.domain import Label
from nbfilterd.engine.upkeep.expiry import expire
from nbfilterd.engine.upkeep.rebuild import check, rebuild
from nbfilterd.engine.upkeep.sharing import unshare
from nbfilterd.engine.upkeep.undo import erase_user, undo
from nbfilterd.mail.identity import identity
from tests.support import mail, models
from tests.support.daemon import Site

MESSAGES = [make(number) for make in (mail.spam, mail.ham, mail.unfamiliar) for number in range(2)]
USERS = ("", "ada")
KEPT = 3
ACTIONS = ["learn"] * 6 + ["forget", "forget", "undo", "expire", "rebuild"]
APART = "[users]\nshare = false"

steps = st.lists(
    st.tuples(
        st.sampled_from([*ACTIONS, "restart"]),
        st.sampled_from(USERS),
        st.sampled_from(MESSAGES),
        st.sampled_from(Label),
    ),
    min_size=6,
    max_size=20,
)


def start(site):
    engine = site.engine()
    engine.store.make()
    limits = replace(engine.config.store, max_shared_lessons=KEPT, max_user_lessons=KEPT)
    engine.config = replace(engine.config, store=limits)
    return engine


@settings(max_examples=20)
@given(steps)
def test_the_model_is_the_sum_of_the_survivors(steps):
    with tempfile.TemporaryDirectory() as home:
        engine = start(Site(f"{home}/walked", APART))
        labelled = {user: {} for user in USERS}  # for each message, every (time, label) that it has had
        moments = [0.0]
        for action, user, raw, label in steps:
            mine = labelled[user]
            if action == "learn":
                moments.append(time.time())
                engine.learn(raw, label, user)
                if not mine.get(raw) or mine[raw][-1][1] is not label:
                    mine.setdefault(raw, []).append((moments[-1], label))
            elif action == "forget":
                engine.forget(raw, user)
                mine.pop(raw, None)
            elif action == "undo":
                since = moments[len(moments) // 2]
                undo(engine, user, since)
                earlier = {raw: [each for each in past if each[0] < since] for raw, past in mine.items()}
                labelled[user] = {raw: past for raw, past in earlier.items() if past}
            elif action == "expire":
                expire(engine)
                for name, found in labelled.items():
                    labelled[name] = dict(sorted(found.items(), key=lambda item: item[1][-1])[-KEPT:])
            elif action == "rebuild":
                rebuild(engine)
            else:
                engine = start(Site(f"{home}/walked", APART))

        assert check(engine) == []
        fresh = Site(f"{home}/fresh", APART).engine()
        for user, survivors in labelled.items():
            assert models.labels(engine, user) == {identity(raw): past[-1][1] for raw, past in survivors.items()}
            for raw, past in survivors.items():
                fresh.learn(raw, past[-1][1], user)
            assert models.counts(engine, user) == models.counts(fresh, user)


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([*ACTIONS, "erase", "opt out"]),
            st.sampled_from([*USERS, "bob"]),
            st.sampled_from(MESSAGES),
            st.sampled_from(Label),
        ),
        min_size=8,
        max_size=20,
    )
)
def test_a_site_that_shares_stays_the_sum_of_its_lessons(steps):
    with tempfile.TemporaryDirectory() as home:
        site = Site(home, "[scoring]\nmin_lessons = 1")
        engine, moments = start(site), [0.0]
        engine.store.make()
        for action, user, raw, label in steps:
            moments.append(time.time())
            if action == "learn":
                engine.learn(raw, label, user)
            elif action == "forget":
                engine.forget(raw, user)
            elif action == "undo":
                undo(engine, user, moments[len(moments) // 2])
            elif action == "erase" and user:
                erase_user(engine, user)
            elif action == "opt out":
                site.configure(f'[scoring]\nmin_lessons = 1\n[users]\nopted_out = ["{user or "eve"}"]')
                unshare(engine := start(site))
            else:
                (expire if action == "expire" else rebuild)(engine)
        assert check(engine) == []
