"""A loopback proxy in front of Dovecot. It hides capabilities, records commands, and refuses, cuts or stalls them."""

import math
import re
import socket
import threading
from contextlib import suppress


class ImapProxy:
    def __init__(self, server_port, hide=()):
        self._server_port, self._hidden = server_port, [name.encode() for name in hide]
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.commands = []  # without their tags
        self.most_connections = 0
        self.tripped = threading.Event()
        self.refused = None  # a pattern: such commands get NO, and never reach the server
        self.refusal = "NO [OVERQUOTA] Quota exceeded"  # or a "* BYE ...", which ends the connection
        self.refusals_left = math.inf
        self.message_limit = None  # searches and fetches then deal only with so many of the highest, as Yahoo's do
        self.is_down = False
        self._trap = None
        self._links = set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def sent(self, pattern):
        return [command for command in list(self.commands) if re.match(pattern, command)]

    def cut(self):
        for link in list(self._links):
            link.close()

    def stall(self):
        """The open connections go silent for good. New ones work."""
        for link in list(self._links):
            link.is_silent = True

    def trap(self, pattern, *, executed, cut):
        """Once: at such a command, or at the server's answer to it, the connection is cut or goes silent."""
        self.tripped.clear()
        self._trap = pattern, executed, cut

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    if self.is_down:
                        raise ConnectionRefusedError
                    link = _Link(client, socket.create_connection(("127.0.0.1", self._server_port)))
                except OSError:
                    client.close()
                    continue
                self._links.add(link)
                self.most_connections = max(self.most_connections, len(self._links))
                for pump in (self._to_server, self._to_client):
                    threading.Thread(target=self._pump, args=(pump, link), daemon=True).start()

    def _pump(self, pump, link):
        with suppress(OSError):
            pump(link)
        self._links.discard(link)
        link.close()

    def _to_server(self, link):
        for line in link.client.makefile("rb"):
            tag, _, command = line.decode("latin-1").strip().partition(" ")
            self.commands.append(command or tag)
            if self.refused and self.refusals_left and re.match(self.refused, command):
                self.refusals_left -= 1
                if self.refusal.startswith("* BYE"):
                    link.client.sendall(f"{self.refusal}\r\n".encode())
                    break
                link.client.sendall(f"{tag} {self.refusal}\r\n".encode())
                continue
            if self.message_limit and (fetch := re.match(rb"(\S+ UID FETCH )([\d,]+)(.*)", line, re.S)):
                line = fetch[1] + b",".join(self._within_limit(link, fetch[2].split(b","))) + fetch[3]
            if self._trap and re.match(self._trap[0], command):
                (_, executed, link.is_to_be_cut), self._trap = self._trap, None
                if executed:
                    link.last_tag = tag.encode() + b" "
                else:
                    self._spring(link)
            if not link.is_silent:
                link.server.sendall(line)

    def _to_client(self, link):
        for line in link.server.makefile("rb"):
            if link.last_tag and line.startswith(link.last_tag):
                self._spring(link)
            if self.message_limit and line.startswith(b"* SEARCH "):
                line = b"* SEARCH %b\r\n" % b" ".join(self._within_limit(link, line.split()[2:]))
            elif link.code and (done := re.match(rb"([A-P]+\d+ OK )(.*)", line, re.S)):
                line, link.code = done[1] + link.code + done[2], b""
            if b"CAPABILITY " in line[:40]:
                for name in self._hidden:
                    line = re.sub(rb" %b(?=[] \r])" % name, b"", line)
            if not link.is_silent:
                link.client.sendall(line)

    def _within_limit(self, link, uids):
        kept = sorted(uids, key=int)[-self.message_limit :]
        if len(kept) < len(uids):
            link.code = b"[MESSAGELIMIT %d %b] " % (self.message_limit, kept[0])
        return kept

    def _spring(self, link):
        link.is_silent = True
        if link.is_to_be_cut:
            link.close()
        self.tripped.set()


class _Link:
    def __init__(self, client, server):
        self.client, self.server = client, server
        self.is_silent = self.is_to_be_cut = False
        self.last_tag, self.code = None, b""
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()
