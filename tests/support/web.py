"""The real daemon with its web door, a milter to give it mail by, and a plain HTTP client."""

import html
import http.client
import json
import re
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from nbfilterd.mail.identity import identity
from nbfilterd.mail.raw import header_values
from nbfilterd.store import reviews
from tests.support.milter_client import MilterClient
from tests.support.servers import DOMAIN, free_ports, wait_until


def plain(markup):
    return " ".join(
        html.unescape(
            re.sub(r"</?(?:mark|bdi|b)\b[^>]*>", "", re.sub(r"<(?!/?(?:mark|bdi|b)\b)[^>]*>", " ", markup))
        ).split()
    )


class Answer(NamedTuple):
    status: int
    text: str
    headers: object

    def json(self):
        return json.loads(self.text)


class Client:
    """Keeps its cookie, and follows no redirect."""

    def __init__(self, port, user=""):
        self._port, self.headers, self.user = port, {}, user

    def request(self, method, path, body=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=30)) as link:
            link.request(method, path, body, self.headers | {key.replace("_", "-"): v for key, v in headers.items()})
            answer = link.getresponse()
            assert answer.status != 500, "see web-failed in the daemon's log"
            if cookie := answer.headers["Set-Cookie"]:
                self.headers["Cookie"] = cookie.partition(";")[0]
            return Answer(answer.status, answer.read().decode(), answer.headers)

    def get(self, path, **headers):
        return self.request("GET", path, **headers)

    def csrf(self):
        return re.search(r'name="csrf" value="([^"]+)"', self.get("/why").text)[1]

    def submit(self, path, **fields):
        body = urlencode({"csrf": self.csrf()} | fields, doseq=True)
        return self.request("POST", path, body, Content_Type="application/x-www-form-urlencoded")

    def why(self, raw, owner=""):
        return self.get(f"/why?message={identity(raw).hex()}&owner={owner}")

    def mark(self, raws, choice, owner=None, **fields):
        """A click on one message or on a list of them, without the page's script."""
        keys = [f"{identity(raw).hex()}:{owner or self.user}" for raw in ([raws] if isinstance(raws, bytes) else raws)]
        return self.submit("/mark", mark=choice, m=keys, **fields)

    def answer(self, raws, choice, owner=None):
        """As `mark`. Returns the sentence that the next page shows."""
        found = self.mark(raws, choice, owner)
        assert found.status == 303, found.text
        return plain(re.search(r'(?s)<form class="notice.*?>(.*?)<', self.get(f"/{found.headers['Location']}").text)[1])

    def read(self, path):
        """What a person sees in the page's main part."""
        return plain(self.get(path).text.partition("<main")[2].partition(">")[2])

    def listed(self, path="/review?verdict=all"):
        """The subjects on a page, in order."""
        return [html.unescape(each) for each in re.findall(r'class="subject"[^>]*>([^<]*)<', self.get(path).text)]


class WebSite:
    def __init__(self, site):
        self.site, self.daemon = site, None
        self.port, self.milter_port = free_ports(2)

    def configure(self, review=True, keys="", more=""):
        self.site.configure(
            f"[users]\ndefault_domain = '{DOMAIN}'\n{more}\n[milter]\nlisten = '127.0.0.1:{self.milter_port}'\n"
            f"[web]\nlisten = '127.0.0.1:{self.port}'\nreview = {str(review).lower()}\n{keys}\n"
        )

    def judge(self, user, *messages):
        with MilterClient(("127.0.0.1", self.milter_port)) as milter:
            for raw in messages:
                milter.send(raw.replace(b"\n", b"\r\n"), [f"{user}@{DOMAIN}"])

    def keep(self, user, *messages):
        """Judge the messages, and wait until the page has them."""
        self.judge(user, *messages)
        self.wait_for_record(user, messages[-1])

    def wait_for_record(self, user, raw):
        with closing(self.site.engine().store) as store:

            def is_kept():
                with store.reading() as connection:
                    return reviews.of_messages(connection, user, [identity(raw)])

            wait_until(is_kept)

    def trace(self, *options):
        return [json.loads(line) for line in self.site.run("trace", "--json", *options).stdout.splitlines()]

    def link(self, user=None, *options):
        return self.site.run("web-link", *(["--user", user] if user else []), *options).stdout.strip()

    def client(self):
        return Client(self.port)

    def signed_in(self, user=None):
        client = Client(self.port, user or "")
        assert client.get(f"/sign-in?{urlsplit(self.link(user)).query}").status == 303
        return client

    def api(self, user=None):
        client = self.client()
        client.headers["Authorization"] = f"Bearer {self.link(user, '--api')}"
        return client


@contextmanager
def serving(site, **settings):
    """`keys` go into [web]; `more` follows the keys of [users]."""
    web = WebSite(site)
    web.configure(**settings)
    with site.serving() as web.daemon:
        yield web


def message_id(raw):
    return header_values(raw, "Message-ID")[0].decode()
