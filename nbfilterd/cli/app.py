"""What every command is handed: the config and the engine, each made when it is first needed."""

import re
import threading
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

import click

from nbfilterd.common.domain import SCORER_NAMES, SHARED, NbfilterdError
from nbfilterd.common.log import printable
lazy from nbfilterd.common.parallel import in_this_process, on_every_core
lazy from nbfilterd.config import Config, load_config
lazy from nbfilterd.engine.core import Engine
lazy from nbfilterd.engine.scope import Scope, default_scope
lazy from nbfilterd.engine.upkeep.rebuild import upgrade


class App(ExitStack):
    """Closes whatever is entered on it when the command ends."""

    def __init__(self, config_path: Path | None, db: str | None) -> None:
        super().__init__()
        self.config_path, self.db = config_path, db
        self.holds_mail = False  # then it waits for no other process

    def load_config(self) -> Config:
        return load_config(self.config_path, self.db)

    @cached_property
    def config(self) -> Config:
        return self.load_config()

    @cached_property
    def engine(self) -> Engine:
        engine = Engine(self.config)
        engine.models.before_loading = partial(self._upgrade, engine)
        self.callback(_close, engine)
        return engine

    def _upgrade(self, engine: Engine) -> None:
        upgrade(engine, on_every_core if threading.active_count() == 1 else in_this_process, wait=not self.holds_mail)

    def user(self, name: str | None) -> str:
        """The model that `--user` names."""
        if name is None:
            return SHARED
        if re.search("[\0\ud800-\udfff]", name):
            raise NbfilterdError(f"--user {name!a} is not UTF-8 text")
        user = self.config.users.name(name)
        if user == SHARED:  # such as an unset variable in a script, which must not teach everybody's model
            raise NbfilterdError("--user is empty; leave it out to mean the shared model")
        return user

    def scope(self, name: str | None, shared: bool) -> Scope:
        """The lessons that `--user` or `--shared` names, or that are meant without either."""
        if shared and name is not None:
            raise click.UsageError("give --user or --shared, not both")
        return Scope(self.user(name)) if shared or name is not None else default_scope(self.config)


def _close(engine: Engine) -> None:
    if engine.store.has_stood_in and not engine.store.exists():
        click.echo(printable(f"nbfilterd: note: there is no store at {engine.store.name} yet"), err=True)
    engine.store.close()


user_option = click.option("--user", metavar="NAME", help="Act as this user. Default: for the shared model.")
shared_option = click.option(
    "--shared", is_flag=True, help="Only the shared model, where a sole IMAP account's is the default."
)
scorer_option = click.option("--scorer", type=click.Choice(SCORER_NAMES), help="Instead of the config's scorer.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

COUNT = click.IntRange(0, 10**9)
"""For an option that says how many."""
