"""The tables that describe users' mailboxes: [folders], [[imap]], [imap_master] and [maildir]."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, structs

from nbfilterd.config.address import HostPort
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.config.section import Section

Names = tuple[str, ...]


class Folders(Section, frozen=True):
    """Where mail is filed, and what each folder means. Write a subfolder as "Parent/Child" on any server."""

    ham: Annotated[str, Meta(description="Ham stays where it is unless this names another folder.")] = "INBOX"
    spam: Annotated[
        str | None, Meta(description='Where spam goes. Unset: the server\'s `\\Junk` folder, else "Spam".')
    ] = None
    unsure: Annotated[str, Meta(description='Where unsure mail goes. "INBOX" leaves it where it is.')] = "Unsure"
    also_spam: Annotated[Names, Meta(description="More folders that hold spam, besides those with usual names.")] = ()
    also_unsure: Annotated[Names, Meta(description="More folders that hold mail still to be decided.")] = ()
    trash: Annotated[Names, Meta(description="More folders that hold deleted mail.")] = ()
    sent: Annotated[Names, Meta(description="More folders that hold the user's own mail.")] = ()
    ignored: Annotated[Names, Meta(description="Folders that are never read, with their subfolders.")] = ()
    ordinary: Annotated[Names, Meta(description="Folders that hold wanted mail, whatever their names suggest.")] = ()
    first_lessons: Annotated[
        int,
        Meta(ge=0, description="The most spam, and the most ham, to learn from a mailbox seen for the first time."),
    ] = 200

    def __post_init__(self) -> None:
        listed = (*self.also_spam, *self.also_unsure, *self.trash, *self.sent, *self.ignored, *self.ordinary)
        for name in (self.ham, self.unsure, "Spam" if self.spam is None else self.spam, *listed):
            if not all(name.split("/")) or any(char < " " for char in name):
                raise ValueError(f"{name!r} is not a folder name")
        if self.ham.upper() != "INBOX" and self.ham.casefold() == (self.spam or "Spam").casefold():
            raise ValueError("ham and spam name the same folder")


class OAuth(Section, frozen=True):
    """An account's [imap.oauth] table: sign in with OAuth2 tokens, which the filter refreshes."""

    client_id: Annotated[str, Meta(description="The application that you registered with the provider.")]
    token_url: Annotated[str, Meta(description="The provider's token endpoint.")]
    refresh_token_file: Annotated[
        Path, Meta(description="Written by `nbfilterd authorize`, and again whenever the provider replaces the token.")
    ]
    client_secret_file: Annotated[Path | None, Meta(description="The application's secret, if it has one.")] = None
    authorize_url: Annotated[
        str | None, Meta(description="The provider's sign-in page, for `nbfilterd authorize`.")
    ] = None
    scope: Annotated[str | None, Meta(description="The access to ask for, separated by spaces.")] = None

    def __post_init__(self) -> None:
        url = urlsplit(self.token_url)
        if url.scheme != "https" and not (url.scheme == "http" and HostPort(url.hostname or "", 0).is_loopback):
            raise ValueError("token_url must start with https://")


class ImapServer(Section, frozen=True):
    """Where an IMAP server is, and how it is trusted."""

    host: Annotated[str, Meta(min_length=1, description="The server. Its certificate must bear this name.")]
    port: Annotated[int | None, Meta(description="Unset: 993 with implicit TLS, else 143.")] = None
    tls: Annotated[
        Literal["implicit", "starttls", "none"],
        Meta(description='"implicit", "starttls" or, only to a loopback address, "none".'),
    ] = "implicit"
    ca_file: Annotated[Path | None, Meta(description="Certificates to trust in place of the system's.")] = None

    def __post_init__(self) -> None:
        if self.port is not None and not 0 < self.port < 65536:
            raise ValueError("port must be from 1 to 65535")
        if self.tls == "none" and not HostPort(self.host.lower(), 0).is_loopback:
            raise ValueError(
                f'tls = "none" is only for loopback, and would show the password on the way to {self.host}'
            )


class ImapAccount(ImapServer, frozen=True, kw_only=True):
    """An IMAP account to sort and to learn from. It needs one of the three password keys, or [imap.oauth]."""

    name: Annotated[str, Meta(min_length=1, description="The ACCOUNT in `imap:ACCOUNT/FOLDER`, and the model's user.")]
    username: Annotated[str | None, Meta(description="The login. Unset: `name`.")] = None
    password_file: Annotated[Path | None, Meta(description="A file whose first line is the password.")] = None
    password_command: Annotated[
        str | Names | None, Meta(description='A command that prints it, run without a shell: "pass show mail".')
    ] = None
    password_credential: Annotated[
        str | None, Meta(description="The name of a systemd credential (`LoadCredential=`) that holds it.")
    ] = None
    oauth: Annotated[OAuth | None, Meta(description="OAuth2 in place of a password.")] = None
    mechanism: Annotated[
        Literal["xoauth2", "oauthbearer"] | None,
        Meta(
            description='How to present a token: "xoauth2" or "oauthbearer". '
            "With a password key, says that the password is an access token."
        ),
    ] = None
    poll_seconds: Annotated[
        Annotated[float, Meta(ge=0.1, le=600)] | None,
        Meta(description="A fixed time between looks at the folders. Unset: 4 s after activity, then about a minute."),
    ] = None
    folders: Annotated[Folders | None, Meta(description="Replaces [folders] for this account.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        secrets = (self.password_file, self.password_command, self.password_credential, self.oauth)
        if sum(map(bool, secrets)) != 1:
            raise ValueError("give exactly one of password_file, password_command, password_credential and oauth")
        if "/" in self.name:
            raise ValueError("name cannot hold a /")


class MasteredAccount(ImapAccount, frozen=True, kw_only=True):
    """The mailbox `name`, opened with the password of the master user `username`."""

    connections: int


class ImapMaster(ImapServer, frozen=True, kw_only=True):
    """Learn from the moves of all of a Dovecot's users, whatever its mail format, by logging in as its master user."""

    username: Annotated[str, Meta(min_length=1, description="The master user.")] = "nbfilterd"
    password_file: Annotated[Path | None, Meta(description="A file whose first line is its password.")] = None
    password_credential: Annotated[
        str | None, Meta(description="Or the name of a systemd credential (`LoadCredential=`) that holds it.")
    ] = None
    users_socket: Annotated[Path, Meta(description="Dovecot's userdb socket, which lists the users.")] = Path(
        "/run/dovecot/nbfilterd-userdb"
    )
    users_file: Annotated[
        Path | None, Meta(description="A file with one login on each line, for a userdb that cannot list them.")
    ] = None
    connections: Annotated[int, Meta(ge=1, le=64, description="The most connections at once.")] = 4
    rescan_seconds: Annotated[
        float, Meta(gt=0, description="How often to look at a mailbox in which nothing has happened lately.")
    ] = 60.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.password_file) == bool(self.password_credential):
            raise ValueError("give exactly one of password_file and password_credential")

    @property
    def name(self) -> str:
        """In logs and reports. No account's name holds a /."""
        return f"master/{self.host}"

    def account(self, login: str) -> MasteredAccount:
        shared = {key: value for key, value in structs.asdict(self).items() if key in MasteredAccount.__struct_fields__}
        return MasteredAccount(name=login, **shared)


class MaildirWatch(Section, frozen=True):
    """Learn from the moves that users make in Maildirs on this machine."""

    watch: Annotated[
        str, Meta(description='Every user\'s Maildir: "/var/vmail/{domain}/{local}/Maildir". {domain} may be left out.')
    ]
    rescan_seconds: Annotated[
        float, Meta(gt=0, description="How often to look for changes that raised no file event, as on NFS.")
    ] = 60.0

    def __post_init__(self) -> None:
        MaildirPath("watch", self.watch)
