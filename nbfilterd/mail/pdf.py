"""The links of a PDF, and the text of its first pages. Never raises.

PDF libraries have no limit on their work, and take longer to load than hundreds of messages take to judge. Here objects
are found by a search, so a damaged or cut-off file reads as far as it goes, and every step draws on a fixed budget.
"""

import binascii
import re
import zlib
from base64 import a85decode
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise

from nbfilterd.mail import limits

# One that is left open ends where the search for its end did, or each "(" in it would start that search again.
_STRING = rb"\((?:[^()\\]++|\\.|\([^()]*+\))*+\)?|<[0-9a-fA-F\s]*+>"
_OBJECT = re.compile(rb"obj(?<=[0-9]\sobj)")
_OBJECT_NUMBER = re.compile(rb"(\d{1,9})\s+\d{1,5}\s\Z")
_STREAM = re.compile(rb"stream\r?\n")
_REFERENCE = re.compile(rb"(?<!\d)(\d{1,9})\s++\d{1,5}\s++R")
_NAMED_REFERENCE = re.compile(rb"/([^\s/<>\[\]()]{1,100}+)\s++(\d{1,9})\s++\d{1,5}\s++R")
_URI = re.compile(rb"/URI\s*+(?:(%b)|(\d{1,9})\s++\d{1,5}\s++R)" % _STRING, re.DOTALL)
_PAGE = re.compile(rb"/Type\s*+/Page\b")
_CONTENTS = re.compile(rb"/Contents\s*+(\[[^\]\[]*+|[\d\s]++R)")
_FILTER = re.compile(rb"/(Fl|ASCII85|A85|ASCIIHex|AHx)(?:ate)?(?:Decode)?\b")
_NAME_ESCAPE = re.compile(rb"#([46][1-9a-fA-F]|[57][0-9aA])(?=[\w#]{0,30}+[\s/(<\[>])")
_TOKEN = re.compile(rb"%b|/?[^\s/()<>\[\]]++" % _STRING, re.DOTALL)
_PATH = re.compile(rb"\n[-\d. ]*+(?:[mlchfnWSqQw]|re|rg|RG|cm|[fW]\*)(?= *+[\r\n])")  # most of a page, and no text
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|\r?\n|(.))", re.DOTALL)
_MAPPINGS = re.compile(rb"beginbf(char|range)([\s<>\[\]0-9a-fA-F]*?)endbf")
_CHARACTER = re.compile(rb"<(\w{2,4})>()\s*+<(\w*+)>()")
_RANGE = re.compile(rb"<(\w{2,4})>\s*+<(\w{2,4})>\s*+(?:<(\w*+)>|\[([^\]\[]*+)\])")
_KERNING = re.compile(rb"-\d{3,}(?:\.\d*)?")
_NOT_HEX = bytes(set(range(256)) - set(b"0123456789abcdefABCDEF"))
_WORD_SPACE = -150  # thousandths of the font's size
_MAX_DICTIONARY = 16 * limits.KIB
_PAGES = 2

_Font = tuple[int, dict[int, str]]  # the bytes in a code, and the text of each code


def read_pdf(data: bytes) -> tuple[str, list[str]]:
    document = _Document(data)
    text = ""
    for piece in document.text():
        if len(text := text + piece) >= limits.MAX_PDF_TEXT:
            break
    return text[: limits.MAX_PDF_TEXT], list(islice(document.links(), limits.MAX_LINKS))


class _Document:
    def __init__(self, data: bytes) -> None:
        self._room, self._steps = limits.MAX_PDF_INFLATED, limits.MAX_PDF_STEPS
        self._objects: dict[int, bytes] = {}  # without their streams
        self._streams: dict[int, bytes] = {}
        self._fonts: dict[int, _Font] = {}
        starts = [found.start() for found in islice(_OBJECT.finditer(data), limits.MAX_PDF_OBJECTS)]
        for start, end in pairwise([*starts, len(data)]):
            if number := _OBJECT_NUMBER.search(data, max(start - 20, 0), start):
                stream = _STREAM.search(data, start, end)
                self._add(int(number[1]), data[start + 3 : stream.start() if stream else end])
                if stream:
                    self._streams[int(number[1])] = data[stream.end() : end].partition(b"endstream")[0]
        for number_of_packed in [number for number in self._streams if b"/ObjStm" in self._objects[number]]:
            self._unpack(number_of_packed)

    def links(self) -> Iterator[str]:
        for body in self._objects.values():
            for string, number in _URI.findall(body):
                target = string or self._objects.get(int(number), b"").partition(b"endobj")[0].strip()
                yield _bytes_of(target[: limits.MAX_WRAPPED_URL]).replace(b"\0", b"").decode(errors="ignore")

    def text(self) -> Iterator[str]:
        for page in islice(filter(_PAGE.search, self._objects.values()), _PAGES):
            contents = _CONTENTS.search(page)
            numbers = [int(number) for number in _REFERENCE.findall(contents[1] if contents else b"")]
            if len(numbers) == 1 and numbers[0] not in self._streams:  # a list that stands apart
                numbers = list(map(int, _REFERENCE.findall(self._objects.get(numbers[0], b""))))
            yield from self._shown(b"\n".join(map(self._stream, numbers)), self._resources(page), depth=0)

    def _add(self, number: int, body: bytes) -> None:
        self._objects[number] = _NAME_ESCAPE.sub(lambda found: _from_hex(found[1]), body[:_MAX_DICTIONARY], count=30)

    def _unpack(self, number: int) -> None:
        """An object stream starts with the number and the offset of each object in it."""
        data, first = self._stream(number), re.search(rb"/First\s*+(\d{1,9})", self._objects[number])
        start = int(first[1]) if first else 0
        room = max(limits.MAX_PDF_OBJECTS - len(self._objects), 0)
        index = [(int(each), int(at)) for each, at in re.findall(rb"(\d{1,9})\s(\d{1,9})", data[:start])[:room]]
        self._steps -= len(index)
        for (each, at), (_, end) in pairwise([*index, (0, len(data))] if self._steps > 0 else []):
            self._add(each, data[start + at : start + min(end, at + _MAX_DICTIONARY)])
            if end < at:
                break

    def _stream(self, number: int) -> bytes:
        data = self._streams.get(number, b"")
        for name in _FILTER.findall(self._objects.get(number, b""))[:3] if data else ():
            if self._room <= 0:
                break
            self._room -= len(data)
            try:
                if name == b"Fl":
                    data = zlib.decompressobj().decompress(data, max(self._room // 2, 1))
                elif name.endswith(b"85"):
                    data = a85decode(data.partition(b"~")[0][: limits.MAX_PDF_STEPS].removeprefix(b"<"))
                    self._room -= 10 * len(data)  # it is slow
                else:
                    data = _from_hex(data)
            except zlib.error, ValueError:
                return b""
        data = data[: max(self._room, 0)]
        self._room -= len(data)
        return data

    def _resources(self, holder: bytes) -> dict[bytes, int]:
        """Each name that a page can use, whichever of its dictionaries has it."""
        names: dict[bytes, int] = {}
        bodies = [holder]
        for body in islice(bodies, 8):  # grows as it goes
            self._steps -= len(body) // 10
            for name, number in _NAMED_REFERENCE.findall(body):
                names.setdefault(name, int(number))
                if name in (b"Resources", b"Font", b"XObject", b"Parent"):
                    bodies.append(self._objects.get(int(number), b""))
        return names

    def _shown(self, content: bytes, names: dict[bytes, int], depth: int) -> Iterator[str]:
        font: _Font = 1, {}
        operands: list[bytes] = []
        height = b""
        for found in _TOKEN.finditer(_PATH.sub(b"", content)):
            self._steps -= 1
            if self._steps < 0:
                return
            token = found[0]
            if token[0] in b"(</+-.0123456789":
                operands.append(token)
                continue
            if token in (b"Tj", b"TJ", b"'", b'"'):
                yield "" if token[0] == ord("T") else " "
                yield from (_spelled(operand[: 4 * limits.MAX_PDF_TEXT], font) for operand in operands)
            elif token == b"Tf" and operands:
                font = self._font(names.get(operands[0][1:], -1))
            elif token == b"Tm" and operands and operands[-1] != height:
                height = operands[-1]
                yield " "
            elif token in (b"T*", b"ET") or (token in (b"Td", b"TD") and operands and operands[-1].strip(b"-0.")):
                yield " "
            elif token == b"Do" and operands and depth < 2:
                number = names.get(operands[0][1:], -1)
                if b"/Form" in (form := self._objects.get(number, b"")):
                    yield from self._shown(self._stream(number), names | self._resources(form), depth + 1)
            operands = []

    def _font(self, number: int) -> _Font:
        if number not in self._fonts:
            body = self._objects.get(number, b"")
            table = dict(_NAMED_REFERENCE.findall(body)).get(b"ToUnicode")
            self._fonts[number] = 2 if b"/Type0" in body else 1, self._codes(self._stream(int(table or -1)))
        return self._fonts[number]

    def _codes(self, table: bytes) -> dict[int, str]:
        codes: dict[int, str] = {}
        for kind, lines in _MAPPINGS.findall(table):
            for low, high, first, listed in (_CHARACTER if kind == b"char" else _RANGE).findall(lines):
                span = range(int(low, 16), int(high or low, 16) + 1)[:256]
                self._steps -= 1 + len(span) // 4
                if self._steps < 0:
                    return codes
                texts = [_from_hex(each[:40]).decode("utf-16-be", "ignore") for each in listed.split(b">")[:256]]
                if not listed:
                    texts = [_from_hex(first[:40]).decode("utf-16-be", "ignore")]
                    with suppress(TypeError):  # only single characters count upward
                        texts += [chr(min(ord(texts[0]) + step, 0xD7FF)) for step in range(1, len(span))]
                codes.update(zip(span, texts, strict=False))
        return codes


def _spelled(operand: bytes, font: _Font) -> str:
    if operand[0] not in b"(<":
        return " " if _KERNING.fullmatch(operand) and float(operand) < _WORD_SPACE else ""
    data, (width, codes) = _bytes_of(operand), font
    if width == 1:
        return data.decode("latin-1").translate(codes) if codes else data.decode("cp1252", "ignore")
    return "".join([codes.get(high << 8 | low, "") for high, low in zip(data[::2], data[1::2], strict=False)])


def _bytes_of(string: bytes) -> bytes:
    return _from_hex(string) if string.startswith(b"<") else _ESCAPE.sub(_unescaped, string[1:-1])


def _unescaped(found: re.Match[bytes]) -> bytes:
    if found[1]:
        return bytes([int(found[1], 8) % 256])
    return {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f"}.get(found[2], found[2] or b"")


def _from_hex(data: bytes) -> bytes:
    digits = data.translate(None, _NOT_HEX)
    return binascii.a2b_hex(digits + b"0" * (len(digits) % 2))
