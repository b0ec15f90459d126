"""A built wheel, away from the checkout. The dependencies are this environment's."""

import json
import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import click
from hatchling.builders.wheel import WheelBuilder

from nbfilterd.admin.places import SHIPPED
from tests.support import mail


def test_it_sets_up_migrates_trains_and_classifies_from_the_wheel_alone(tmp_path):
    (wheel,) = WheelBuilder(str(SHIPPED)).build(directory=str(tmp_path), versions=["standard"])
    installed = tmp_path / "installed"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed)
    env = os.environ | {
        "PYTHONPATH": f"{installed}:{Path(click.__file__).parents[1]}",
        "NBFILTERD_CONFIG": str(tmp_path / "config.toml"),
    }

    def run(*arguments, input=b""):
        command = [sys.executable, "-S", "-m", "nbfilterd", *arguments]  # -S: no .pth file leads to the checkout
        done = subprocess.run(command, env=env, cwd=tmp_path, input=input, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    mail.write_folder(tmp_path / "spam", map(mail.spam, range(30)))
    mail.write_folder(tmp_path / "ham", map(mail.ham, range(30)))
    printed = run("init", "--door", "milter", "--spam", "spam", "--ham", "ham")
    recipes = [Path(shlex.split(line)[-2]) for line in printed.splitlines() if line.startswith("install ")]
    assert recipes
    assert all(recipe.is_file() and recipe.is_relative_to(installed) for recipe in recipes)
    assert (installed / "nbfilterd/admin/systemd/nbfilterd.service").is_file()
    assert json.loads(run("classify", "--json", input=mail.spam(99)))["verdict"] == "spam"
