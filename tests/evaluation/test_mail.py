import json
import sys
from pathlib import Path

import pytest

from nbfilterd.common.domain import SCORER_NAMES, Label, Origin
from nbfilterd.evaluation.stream import in_arrival_order
from nbfilterd.sources import Item
from tests.support import mail


def write_index(folder, labelled):
    mail.write_folder(folder / "data", [raw for _, raw in labelled])
    path = folder / "index"
    path.write_text("".join(f"{label} data/{number:05}.eml\n" for number, (label, _) in enumerate(labelled)))
    return path


def alternating(pairs):
    return [each for number in range(pairs) for each in (("spam", mail.spam(number)), ("ham", mail.ham(number)))]


def scores(site, index, *options):
    return [
        line.split() for line in site.run("evaluate", "--index", index, "--scores", "-", *options).stdout.splitlines()
    ]


def through_the_store(site, labelled, scorer=None, corrections_from=None):
    engine, rows = site.engine(), []
    for place, (label, raw) in enumerate(labelled):
        judgement = engine.classify(raw, scorer=scorer)
        rows.append([label, repr(judgement.rank), judgement.verdict])
        if corrections_from is None or place < corrections_from:
            engine.learn(raw, Label(label), origin=Origin.TRAINED)
        elif judgement.verdict != label:
            engine.learn(raw, Label(label), origin=Origin.CORRECTION)
    engine.store.close()
    return rows


@pytest.mark.parametrize("scorer", ["combined", "multinomial"])
def test_a_replay_scores_as_the_real_store_does_with_repeats_and_relabels(site, tmp_path, scorer):
    site.configure('[text]\nstemmer = "porter"')
    again = [("spam", mail.spam(1)), ("ham", mail.spam(2)), ("ham", mail.spam(2)), ("spam", mail.spam(2))]
    labelled = [*alternating(14), *again, ("spam", mail.spam(50)), ("ham", mail.ham(50))]
    found = scores(site, write_index(tmp_path, labelled), "--scorer", scorer)
    assert not Path(site.db).exists()
    assert found == through_the_store(site, labelled, scorer)


def test_corrections_feedback_learns_only_mistakes_after_the_first_fifth(site, tmp_path):
    labelled = [*alternating(20), *(("spam", mail.unfamiliar(number)) for number in range(10))]
    index = write_index(tmp_path, labelled)
    found = scores(site, index, "--feedback", "corrections")
    assert found == through_the_store(site, labelled, corrections_from=10)
    assert found != scores(site, index)


@pytest.mark.parametrize("feedback", ["all", "corrections"])
def test_compared_scorers_each_get_the_figures_that_they_get_alone(site, tmp_path, feedback):
    command = ["evaluate", "--index", write_index(tmp_path, alternating(20)), "--json", "--feedback", feedback]
    together = json.loads(site.run(*command, "--compare").stdout)["scorers"]
    assert together == [json.loads(site.run(*command, "--scorer", name).stdout)["scorers"][0] for name in SCORER_NAMES]


def test_a_users_own_mail(site, tmp_path):
    spam = mail.write_mbox(tmp_path / "spam", [*map(mail.spam, range(120)), mail.spam(0), mail.unfamiliar()])
    ham = mail.write_folder(tmp_path / "ham", [*map(mail.ham, range(130)), mail.unfamiliar()])
    before = {path: path.read_bytes() for path in [spam, *ham.iterdir()]}
    command = ["evaluate", "--spam", spam, "--ham", ham, "--sizes", "20,100", "--ham-lost", "0.5%"]
    found = json.loads(site.run(*command, "--json", "--scores", tmp_path / "out").stdout)
    assert (found["messages"], found["warm_up"], found["errors"]) == (250, 200, 0)
    assert found["skipped"] == {"a repeat of an earlier message": 1, "given as both spam and ham": 2}
    assert (found["table"]["ham"]["ham"], found["table"]["spam"]["spam"]) == (26, 24)
    assert [(each["size"], each["messages"]) for each in found["learning_curve"]] == [(20, 50), (100, 50)]
    assert len((tmp_path / "out").read_text().splitlines()) == 250
    text = site.run(*command).stdout
    assert f"spam_cutoff = {found['suggested']['spam_cutoff']}" in text
    assert "26 ham are too few" in text
    assert before == {path: path.read_bytes() for path in [spam, *ham.iterdir()]}
    assert not Path(site.db).exists()


def arrival_order(**groups):
    items = {Label(label): [Item(name, raw) for name, raw in group.items()] for label, group in groups.items()}
    return [entry.item.source for entry in in_arrival_order(items).stream]


def test_arrival_is_the_first_received_then_the_date():
    def received(*dates):
        return "".join(f"Received: from a by b;\n {date}\n" for date in dates).encode()

    spam = {
        "c": received("3 Jan 2027 00:00:00 +0000", "1 Jan 1999 00:00:00 +0000") + b"Date: 1 Jan 1980 00:00 +0000\n\nc",
        "a": received("2 Jan 2027 08:00:00 +0900") + b"\na",
    }
    ham = {
        "d": received("1 Jan 99999999999 00:00:00 +0000") + b"Date: 4 Jan 2027 00:00 +0000\n\nd",
        "b": b"Date: Sat, 2 Jan 2027 01:00:00 +0000\n\nb",
    }
    assert arrival_order(spam=spam, ham=ham) == ["a", "b", "c", "d"]


def test_mail_without_times_is_mixed_evenly():
    spam, ham = ({name: f"Subject: {name}\n\nHello".encode() for name in names} for names in ("XY", "abcd"))
    assert "".join(arrival_order(spam=spam, ham=ham)) == "aXbcYd"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffspam data/00000.eml\r\nham data/00001.eml",
        "# my mail\n\n  SPAM\tdata/00000.eml  \nHam   ./data/00001.eml\n\n",
        '"spam","data/00000.eml"\n,,\nham;data/00001.eml;;\n',
    ],
)
def test_an_index_as_people_save_it(site, tmp_path, saved):
    index = write_index(tmp_path, alternating(1))
    clean = scores(site, index)
    index.write_bytes(saved.encode())
    assert scores(site, index) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("spam data/00000.eml\njunk data/00001.eml", "line 2: expected `spam PATH` or `ham PATH`, found 'junk"),
        ("\nham\n", "line 2: expected"),
        ("ham data/lost.eml", "lost.eml: No such file"),
        ("ham data", "data: Is a directory"),
        ("", "lists no messages"),
    ],
)
def test_a_bad_index_gets_its_line_and_cause(site, tmp_path, text, cause):
    index = write_index(tmp_path, alternating(1))
    index.write_text(text)
    assert cause in site.run("evaluate", "--index", index, expect=1).stderr


def test_files_that_hold_no_mail_keep_their_lines(site, tmp_path):
    index = write_index(tmp_path, [("ham", b""), ("spam", b"\x1f\x8b\x08"), ("spam", mail.spam())])
    result = site.run("evaluate", "--index", index, "--scores", "-")
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ham", "spam", "spam"]
    assert "00001.eml: cannot be unpacked" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--scores", "index"], "would overwrite an input"),
        (["--scores", "data/00000.eml"], "would overwrite an input"),
        (["--scores", "nowhere/out"], "its folder does not exist"),
        (["--plot", "out.txt"], "end the file's name"),
        (["--sizes", "9"], "only 5 examples"),
        (["--sizes", "1-5"], "whole numbers"),
        (["--ham-lost", "nan"], "a percentage"),
        (["--spam", "data"], "give --spam and --ham, or --index"),
    ],
)
def test_bad_options(site, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(write_index(tmp_path, alternating(3)).parent)
    result = site.run("evaluate", "--index", "index", *options, expect=None)
    assert result.exit_code
    assert cause in result.stderr


def test_a_source_with_no_messages(site, tmp_path):
    spam, ham = mail.write_folder(tmp_path / "spam", []), mail.write_folder(tmp_path / "ham", [mail.ham()])
    assert "--spam gives no messages" in site.run("evaluate", "--spam", spam, "--ham", ham, expect=1).stderr


@pytest.mark.parametrize("labelled", [alternating(15), alternating(15)[::2]], ids=["both", "only spam"])
def test_the_plot(site, tmp_path, labelled):
    site.run("evaluate", "--index", write_index(tmp_path, labelled), "--plot", tmp_path / "plot.svg")
    drawn = (tmp_path / "plot.svg").read_text()
    assert all(title in drawn for title in ("Learning curve", "ROC", "Scores by combined", "spam_cutoff"))


def test_the_plot_names_its_extra(site, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = site.run("evaluate", "--index", "unread", "--plot", tmp_path / "plot.png", expect=1)
    assert "[plot]" in result.stderr
