"""Comments and quoted strings in structured header fields (RFC 5322). Both hold text that a sender chooses."""

import re

QUOTED = r'"[^"]*+"'
"""In what `uncommented` returns."""

_ESCAPED = re.compile(r"\\.", re.DOTALL)
_FLAT_COMMENT = re.compile(r"\([^()]*+\)")
_PIECE = re.compile(r'["()]')
_QUOTED = re.compile(QUOTED)
_QUOTED_LOCAL_PART = re.compile(QUOTED + "@")


def uncommented(value: str) -> str:
    """With a space for each comment, however they nest, and _ for each escape. An open comment takes the rest."""
    if "\\" in value:
        value = _ESCAPED.sub("_", value)
    if "(" not in value:
        return value
    if '"' not in value and "(" not in (flat := _FLAT_COMMENT.sub(" ", value)):
        return flat
    kept, depth, start, at = [], 0, 0, 0
    while piece := _PIECE.search(value, at):
        at = piece.end()
        if piece[0] == '"':
            # Servers repeat an address in a comment without escaping the brackets in it.
            if quoted := (_QUOTED_LOCAL_PART if depth else _QUOTED).match(value, piece.start()):
                at = quoted.end()
        elif piece[0] == "(":
            if not depth:
                kept.append(value[start : piece.start()])
            depth += 1
        elif piece[0] == ")" and depth:
            depth, start = depth - 1, at
    return " ".join([*kept, "" if depth else value[start:]])
