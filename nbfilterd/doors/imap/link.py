"""imaplib's connection, made to take nothing for an answer that is not one.

imaplib keeps what it has received in a buffer, and leaves it there when a read fails and when TLS begins.
"""

import re
import socket
import ssl
from typing import Any

from imapclient.imap4 import ResumableIMAP4

_BRACKETED_NAME = re.compile(rb'^(\([^)]*\) (?:NIL|"\\?.") )?(\[\S*)')  # in LIST, flags and a separator come first


class Link(ResumableIMAP4):  # type: ignore[misc]
    def __init__(self, host: str, port: int, context: ssl.SSLContext | None, patience: float) -> None:
        self._context = context
        super().__init__(host, port, patience)

    def read(self, size: int) -> bytes:
        data: bytes = super().read(size)
        if len(data) < size:  # or the lines of half a message would be read again, as the server's own
            raise self.abort("socket error: EOF")
        return data

    def readline(self) -> bytes:
        try:
            line: bytes = super().readline()
        except self.error as fault:  # too long; it would pass for the refusal of this command and of every later one
            raise self.abort(str(fault)) from None
        return line

    def read_on(self) -> None:
        """Take in the responses that came in one packet with the last, which no poll would show."""
        while self._has_buffered_response():
            self._get_response()

    def _append_untagged(self, kind: str, data: object) -> None:
        if kind in ("LIST", "STATUS") and isinstance(data, bytes):
            data = _BRACKETED_NAME.sub(rb'\1"\2"', data)  # IMAPClient fails on a bare name that opens a [ and no more
        super()._append_untagged(kind, data)

    def _create_socket(self, timeout: float) -> socket.socket:
        plain: socket.socket = super()._create_socket(timeout)
        # Some commands are sent in two writes, and the second would wait 40 ms for the first to be acknowledged.
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._context.wrap_socket(plain, server_hostname=self.host) if self._context else plain

    def _simple_command(self, name: str, *arguments: object) -> Any:
        answer = super()._simple_command(name, *arguments)
        if name == "STARTTLS":
            self._readbuf.clear()  # anyone on the way could have written it, and it could say that a login is good
        return answer
