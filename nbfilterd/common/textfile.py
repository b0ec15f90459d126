"""Read the text files that users write: the config, word lists, indexes, matrices, secrets."""

from pathlib import Path

from nbfilterd.common.domain import NbfilterdError


def read_text(path: Path) -> str:
    """UTF-8 with or without a byte order mark, and any kind of line end."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as fault:
        raise NbfilterdError(f"{path}: {fault.strerror}") from None
    except UnicodeDecodeError as fault:
        raise NbfilterdError(f"{path}: not UTF-8 text (byte {fault.start}); save it as UTF-8") from None
