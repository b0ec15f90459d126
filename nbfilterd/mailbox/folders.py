"""What a folder is for, from the config, its special-use flags and its name, in that order. Pure.

A folder is given as its path: the parts of its name, without the server's prefix or separators.
Where a name leaves doubt, as "Archive/Spam" does, the folder is ignored, so that it teaches nothing wrong.
"""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from nbfilterd.common.domain import Judgement, Role, Verdict
from nbfilterd.config.mailboxes import Folders

FolderPath = tuple[str, ...]


_FLAGS = {
    **dict.fromkeys((r"\all", r"\allmail", r"\flagged", r"\starred", r"\important", r"\drafts"), Role.IGNORED),
    r"\junk": Role.SPAM,
    r"\spam": Role.SPAM,
    r"\trash": Role.TRASH,
    r"\sent": Role.SENT,
    r"\archive": Role.ARCHIVE,
}
_USUAL_NAMES = {
    Role.SPAM: """spam, junk, junk e-mail, junk mail, bulk mail, spam mail, spambox, spamverdacht, unerwünscht,
        courrier indésirable, indésirables, pourriel, pourriels, correo no deseado, no deseado, correo basura,
        posta indesiderata, indesiderata, lixo eletrônico, lixo electrónico, e-mail de lixo, ongewenste e-mail,
        ongewenst, reclame-spam, skräppost, uønsket e-post, uønsket mail, uønsket post, søppelpost, roskaposti,
        wiadomości-śmieci, niechciane, nevyžádaná pošta, nevyžiadaná pošta, levélszemét, e-mail nedorit, gereksiz,
        önemsiz e-posta, gereksiz e-posta, ανεπιθύμητα, ανεπιθύμητη αλληλογραφία, спам, нежелательная почта,
        небажана пошта, דואר זבל, البريد العشوائي, 迷惑メール, 垃圾邮件, 垃圾郵件, 스팸, 스팸함, 스팸메일함,
        스팸편지함, 정크 메일, thư rác""",
    Role.UNSURE: "unsure",
    Role.TRASH: """trash, bin, deleted, deleted items, deleted messages, wastebasket, recycle bin, papierkorb, gelöscht,
        gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés, papelera, elementos eliminados, cestino,
        posta eliminata, lixeira, lixo, itens excluídos, itens eliminados, prullenbak, prullenmand, verwijderde items,
        papperskorg, papperskorgen, borttaget, borttagna objekt, papirkurv, slettet post, slettede elementer,
        roskakori, poistetut, kosz, elementy usunięte, koš, kôš, odstraněná pošta, kuka, törölt elemek,
        elemente șterse, çöp kutusu, silinmiş öğeler, κάδος, διαγραμμένα, корзина, удалённые, кошик, видалені, אשפה,
        פריטים שנמחקו, المهملات, العناصر المحذوفة, ゴミ箱, ごみ箱, 削除済みアイテム, 已删除, 已删除邮件, 废件箱,
        垃圾桶, 刪除的郵件, 휴지통, 지운 편지함, thùng rác""",
    Role.SENT: """sent, sent items, sent mail, sent messages, gesendet, gesendete elemente, gesendete objekte, envoyés,
        éléments envoyés, messages envoyés, enviados, enviadas, elementos enviados, itens enviados, inviata,
        posta inviata, verzonden, verzonden items, skickat, sendt, sendt post, sendte elementer, lähetetyt, wysłane,
        elementy wysłane, odeslané, odeslaná pošta, elküldött elemek, trimise, gönderilmiş öğeler, απεσταλμένα,
        отправленные, надіслані, פריטים שנשלחו, العناصر المرسلة, 送信済み, 送信済みアイテム, 送信済みメール, 已发送,
        已发送邮件, 寄件備份, 보낸 편지함, 보낸메일함""",
    Role.IGNORED: """drafts, draft, templates, outbox, notes, all mail, virtual, expunged, scheduled, snoozed,
        sync issues, entwürfe, postausgang, brouillons, borradores, bozze, rascunhos, concepten, utkast, kladder,
        luonnokset, robocze, wersje robocze, koncepty, piszkozatok, taslaklar, πρόχειρα, черновики, чернетки, 下書き,
        草稿, 草稿箱, 임시 보관함""",
    Role.ARCHIVE: """archive, archives, archiv, archivo, archivio, arquivo, arquivo morto, archief, arkiv, arkisto,
        archiwum, arşiv, архив, архів, アーカイブ, 存档, 归档, 封存, 보관함""",
}
_DEFAULTS = Folders()
GMAIL_PARENTS = ("[gmail]", "[google mail]")


def _plain(name: str) -> str:
    """Without case, accents, spaces or punctuation: "Junk-E-Mail" is "Junk Email"."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


_NAMES = {_plain(name): role for role, names in _USUAL_NAMES.items() for name in names.split(",")}


def path_of(name: str, separator: str | None = "/") -> FolderPath:
    """A folder's path. "INBOX.Junk" and "Junk" are one folder, as servers differ in showing that prefix."""
    parts = tuple(name.split(separator)) if separator else (name,)
    return parts[1:] if len(parts) > 1 and parts[0].upper() == "INBOX" else parts


def is_named(path: FolderPath, name: str) -> bool:
    """Whether a name from the config means this folder, written with slashes or with dots."""
    wanted = unicodedata.normalize("NFC", name).casefold().removeprefix("inbox.").removeprefix("inbox/")
    return any(unicodedata.normalize("NFC", joint.join(path)).casefold() == wanted for joint in "/.")


def destination(verdict: Verdict, settings: Folders) -> str:
    """The name of the folder for this verdict, where the server marks none as \\Junk."""
    return {Verdict.SPAM: settings.spam or "Spam", Verdict.UNSURE: settings.unsure, Verdict.HAM: settings.ham}[verdict]


def with_folder(judgement: Judgement, settings: Folders) -> Judgement:
    """Add the folder that the config names for the verdict. The stamp takes it to the recipes, which read no config."""
    if judgement.folder or not judgement.is_judged:
        return judgement
    name = getattr(settings, judgement.verdict)
    if name == getattr(_DEFAULTS, judgement.verdict):
        return judgement
    path = path_of(name.removeprefix("INBOX."))
    return judgement._replace(folder="INBOX" if is_named(path, "INBOX") else "/".join(path))


@lru_cache(maxsize=4096)
def role_of(path: FolderPath, settings: Folders, flags: tuple[str, ...] = ()) -> Role:
    if is_named(path, "INBOX"):
        return Role.INBOX
    if role := _configured(path, settings) or _first(_FLAGS.get(flag.lower()) for flag in flags):
        return role
    *parents, leaf = path
    named = _NAMES.get(_plain(leaf), Role.ORDINARY)
    if not parents or (len(parents) == 1 and parents[0].lower() in GMAIL_PARENTS):
        return named
    return inside(role_of(tuple(parents), settings), named)


def inside(parent: Role, child: Role) -> Role:
    """The role of a subfolder, whose name alone would give it the role `child`."""
    if parent in (Role.TRASH, Role.SENT):
        return parent
    if parent.broad is not Role.ORDINARY or child.broad is not Role.ORDINARY:
        return Role.IGNORED
    return Role.ARCHIVE if parent is Role.ARCHIVE else child


def _configured(path: FolderPath, settings: Folders) -> Role | None:
    named = {
        Role.SPAM: (settings.spam or "Spam", *settings.also_spam),
        Role.UNSURE: (settings.unsure, *settings.also_unsure),
        Role.TRASH: settings.trash,
        Role.SENT: settings.sent,
        Role.IGNORED: settings.ignored,
    }
    if any(is_named(path, name) for name in (settings.ham, *settings.ordinary)):
        return Role.ORDINARY
    return _first(role for role, names in named.items() if any(is_named(path, name) for name in names))


def _first(roles: Iterable[Role | None]) -> Role | None:
    return next(filter(None, roles), None)
