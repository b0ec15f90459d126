"""The output of doveconf, of 2.3 or 2.4, as a tree. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_OPENING = re.compile(r"([^\s=]+)\s*([^=]*?)\s*\{")


@dataclass
class Block:
    """`kind name { key = value }`, or the whole config."""

    kind: str = ""
    name: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)

    def __getitem__(self, key: str) -> str:
        return self.settings.get(key, "")

    def each(self, kind: str, name: str | None = None) -> Iterator[Block]:
        return (block for block in self.blocks if block.kind == kind and name in (None, block.name))

    def merged(self, kind: str, name: str | None = None) -> Block:
        """All such blocks as one, which is empty if there are none."""
        found = list(self.each(kind, name))
        settings = {key: value for block in found for key, value in block.settings.items()}
        return Block(kind, name or "", settings, [inner for block in found for inner in block.blocks])

    def words(self, key: str) -> set[str]:
        """A list, written as `key = a b` or as `key { a = yes }`."""
        return {*self[key].split(), *(word for word, state in self.merged(key).settings.items() if state == "yes")}


def parse(text: str) -> Block:
    open_blocks = [Block()]
    for line in map(str.strip, text.splitlines()):
        if line.startswith("#"):
            continue
        if opening := _OPENING.fullmatch(line):
            open_blocks.append(Block(opening[1], _unquoted(opening[2])))
            open_blocks[-2].blocks.append(open_blocks[-1])
        elif line == "}" and open_blocks[1:]:
            open_blocks.pop()
        elif "=" in line:
            key, _, value = line.partition("=")
            open_blocks[-1].settings[key.strip()] = _unquoted(value.strip())
    return open_blocks[0]


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch('".*"', text) else text
