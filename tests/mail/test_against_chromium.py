"""On generated pages, what we take as plain is legible in Chromium, and what we take as hidden seldom is.

The browser is asked by its pixels: a word is legible if the picture changes enough once that word alone is left out.
CHROMIUM_PAGES in the environment asks for a longer run.
"""

import io
import os
import random
from collections import Counter

import numpy as np
from PIL import Image

from nbfilterd.mail.reader import read_excerpt
from tests.support.browser import chromium
from tests.support.composing import HEAD, html

PAGES = int(os.environ.get("CHROMIUM_PAGES", "40"))
WIDTH, HEIGHT, AT_ONCE = 1024, 350, 20
WORDS = ["amber", "birch", "cedar", "daisy"]

ORDINARY = [
    "color:#222",
    "color:navy",
    "color:rgb(90 20 20)",
    "background:#f4f4f4",
    "background-color:ivory",
    "font-size:18px",
    "font-size:90%",
    "font:bold 14px/1.4 serif",
    "padding:8px 12px",
    "margin:0 auto",
    "border:1px solid #ccc",
    "display:block",
    "line-height:150%",
    "max-width:600px",
    "text-align:center",
    "--unused:0",
    "opacity:1",
    "visibility:visible",
]
TRICKY = [
    "display:none",
    "visibility:hidden",
    "visibility:collapse",
    "opacity:0",
    "opacity:2%",
    "color:snow",
    "color:#fff",
    "color:#0000",
    "color:hsl(0 0% 99%)",
    "color:transparent",
    "color:oklch(1 0 0)",
    "background:#000",
    "background:currentcolor",
    "color:var(--ink)",
    "background:linear-gradient(#000,#000)",
    "font-size:0",
    "font-size:.05em",
    "font-size:calc(1px - 1px)",
    "font:0/0 a",
    "zoom:.01",
    "transform:scale(0)",
    "scale:0",
    "translate:-3000px",
    "rotate:y 90deg",
    "clip-path:inset(50%)",
    "filter:opacity(0)",
    "mask-image:linear-gradient(#0000,#0000)",
    "content-visibility:hidden",
    "-webkit-text-fill-color:#fff",
    "text-indent:-999em",
    "height:0;overflow:hidden",
    "max-height:0;overflow-y:clip",
    "width:0;overflow:auto",
    "margin-left:-9999px",
    "contain:strict",
    "position:absolute;left:-999em",
    "position:fixed;top:-50px",
    "position:absolute;clip:rect(0 0 0 0)",
    "d\\69splay:none",
    "display:table-column",
    "display:none;display:blok",
    "display:/**/none",
    "font-size:0;font-size:16",
    "mix-blend-mode:screen",
    "font-family:'a;display:block';display:none",
    "display:contents;background:#000;color:#fff",
    "color:inherit",
    "all:initial",
    "background:#123;color:#fff",
    "background:#000;color:white",
]
TAGS = ["div", "div", "p", "span", "b", "section", "font", "a href=#", "table><tr><td", "small", "h2"]
ATTRIBUTES = ["hidden", "color=white", "bgcolor=black", "size=3", "lang=en"]
SELECTORS = [
    ".a",
    ".b",
    ".A",
    "#x",
    "div",
    "span",
    "td",
    "*",
    "div.a",
    ".a .b",
    ".a>*",
    "div div *",
    ".a+*",
    ".b~*",
    "[lang]",
    ":not(.a)>b",
    "p:first-child",
    ":is(.a,.b)",
    ".a,.b",
    ".a:hover",
    ".a,:nonsense",
    ":lang(en)",
    "div:has(>.b)",
    ":nth-child(2n) *",
    ".\\61",
    ".a::first-line",
    "body>*",
]
CONDITIONS = [
    "@media screen",
    "@media print",
    "@media (max-width:600px)",
    "@media (min-width:480px)",
    "@media (min-width:1000px)",
    "@media not print",
    "@media (prefers-color-scheme:dark)",
    "@media (hover)",
    "@supports (color:red)",
    "@layer l",
    ".a",
]


def generated(seed, tricky_share):
    chance, words = random.Random(seed), iter(WORDS)

    def declarations():
        chosen = [chance.choice(TRICKY if chance.random() < tricky_share else ORDINARY) for _ in range(2)]
        return ";".join(each + chance.choice(["", "", "", " !important"]) * bool(tricky_share) for each in chosen)

    def element(content):
        tag = chance.choice(TAGS if tricky_share else ["div", "section", "table><tr><td"])
        own = [f"class={chance.choice('ab')}", f'style="{declarations()}"', "id=x"]
        attributes = chance.sample(own + [chance.choice(ATTRIBUTES)] * bool(tricky_share), 2)
        return f"<{tag} {' '.join(attributes)}>{content}</{tag.split('>')[0].split()[0]}>"

    def rule():
        plain = f"{chance.choice(SELECTORS if tricky_share else SELECTORS[:2])}{{{declarations()}}}"
        return f"{chance.choice(CONDITIONS)}{{{plain}}}" if tricky_share and chance.random() < 0.4 else plain

    body = "".join(element(f" {next(words)} {element(element(f' {next(words)} '))}") for _ in range(2))
    sheet = f"<style>:root{{--ink:{chance.choice(['#fff', '#000'])}}}{rule()}{rule()}</style>"
    return chance.choice(["", "<!doctype html>"]) + chance.choice([sheet + body, body + sheet])


SHOW = """([pages, height]) => {
    document.body.style.margin = 0;
    const frame = `<iframe style="display:block;border:0;width:100%;height:${height}px"></iframe>`;
    document.body.innerHTML = frame.repeat(pages.length);
    pages.forEach((page, place) => {
        const inner = frames[place].document;
        inner.write(page);
        inner.close();
        inner.head.insertAdjacentHTML("beforeend", `<style>a { text-decoration: none }
            ::highlight(gone) { color: transparent; -webkit-text-fill-color: transparent }</style>`);
    });
}"""

# A highlight takes the ink out of a word, and moves nothing.
UNINK = """word => Array.from(frames).forEach(frame => {
    const texts = frame.document.createTreeWalker(frame.document.body, NodeFilter.SHOW_TEXT), range = new frame.Range();
    while (texts.nextNode() && !texts.currentNode.data.includes(word));
    range.selectNodeContents(texts.currentNode);
    frame.CSS.highlights.set("gone", new frame.Highlight(range));
})"""


def legible_words(pages):
    def pictures():
        picture = Image.open(io.BytesIO(tab.screenshot())).convert("L")
        return np.asarray(picture, np.int16).reshape(AT_ONCE, -1)

    with chromium() as browser:
        tab = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT * AT_ONCE})
        for first in range(0, len(pages), AT_ONCE):
            tab.evaluate(SHOW, [some := pages[first : first + AT_ONCE], HEIGHT])
            whole, changed = pictures(), {}
            for word in WORDS:
                tab.evaluate(UNINK, word)
                changed[word] = np.count_nonzero(np.abs(pictures() - whole) > 30, axis=1)
            yield from ({word for word in WORDS if changed[word][place] >= 20} for place in range(len(some)))


def test_plain_text_is_legible():
    pages, counts = [generated(seed, tricky_share=0.3) for seed in range(PAGES)], Counter()
    for page, legible in zip(pages, list(legible_words(pages)), strict=True):
        excerpt = read_excerpt(HEAD + html(page))
        plain, hidden = set(excerpt.text.split()), set(excerpt.hidden.split())
        assert plain <= legible, page
        assert plain | hidden | set(excerpt.whole_text.split()) == set(WORDS), page
        counts.update(
            plain=len(plain), legible=len(legible), illegible=len(WORDS) - len(legible), lost=len(hidden & legible)
        )
    assert counts["illegible"] > PAGES
    assert counts["plain"] > counts["legible"] / 2
    assert counts["lost"] < counts["legible"] / 20


def test_ordinary_styles_leave_text_plain():
    for seed in range(200):
        page = generated(seed, tricky_share=0)
        assert read_excerpt(HEAD + html(page)).text.split() == WORDS, page
