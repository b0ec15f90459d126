"""Which rules of a page's style sheets apply to which of its elements.

Most rules of most sheets pick nothing. So each waits, unread, until an element is met that bears one of its names.
lexbor then matches it, unless its selector is that one name.
"""

from operator import itemgetter

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from nbfilterd.mail.html.declarations import Style, possible
from nbfilterd.mail.html.selectors import Selector
from nbfilterd.mail.html.sheets import AT_ONCE, Rule, Sheet, meaning_of, read_sheet
from nbfilterd.mail.limits import MAX_EFFECTS, Budget

# In the steps that lexbor takes from one element to the next.
_STEPS_PER_QUERY, _STEPS_PER_ELEMENT, _STEPS_PER_MATCH = 1000, 5, 100

Names = tuple[str, str | None, str | None]
"""An element's tag, classes and id."""

_Match = tuple[int, int, Style]  # a rule's specificity, its place, and its style
_RANK = itemgetter(0, 1)


class Cascade:
    def __init__(self, tree: LexborHTMLParser, elements: int, budget: Budget) -> None:
        self._tree, self._elements, self._budget = tree, elements, budget
        self.is_complete = True  # no sheet was past a limit, or could not be read
        self.by_names: dict[Names, tuple[Style, ...]] = {}  # weakest first, for an element that is not in `matched`
        self.matched: dict[int, list[_Match]] = {}  # by `mem_id`
        self._named: dict[str, list[tuple[str, _Match]]] = {}  # by a selector in lower case, and with its own case
        self._awake: set[str] = set()
        self.sheets: list[tuple[int, Sheet]] = []  # each with the place of its first rule
        self._applied: set[int] = set()
        self._places = 1
        for node in tree.tags("style"):
            self._add_sheet(node)
        self._wake(AT_ONCE)

    def styles_of(self, element: int, names: Names) -> tuple[Style, ...]:
        """The weakest first. Its ancestors must have been asked for before."""
        tag, classes, identifier = names
        own, found = [tag], []
        if classes:
            own += map(".".__add__, classes.split())
        if identifier:
            own.append(f"#{identifier}")
        for name in own:
            if (lowered := name.lower()) not in self._awake:
                self._wake(lowered)
            # Whether case matters depends on the client.
            for exact, match in self._named.get(lowered, ()):
                found.append(match if exact == name else (*match[:2], possible(match[2])))
        found += self.matched.get(element, ())
        self._budget.steps -= _STEPS_PER_MATCH * len(found)
        if self._budget.steps < 0:
            self.is_complete = False
            self._named.clear()
        styles = self._ranked(found) if found else ()
        if element not in self.matched:
            self.by_names[names] = styles
        return styles

    def _ranked(self, matches: list[_Match]) -> tuple[Style, ...]:
        matches.sort(key=_RANK)
        styles, effects = [], 0
        for _, _, style in matches:
            styles.append(style)
            effects += len(style.normal) + len(style.important)
        self.is_complete &= effects <= MAX_EFFECTS
        return tuple(styles) if effects <= MAX_EFFECTS else ()

    def _add_sheet(self, node: LexborNode) -> None:
        css, attributes, parent = node.text(), node.attributes, node.parent
        self._budget.css -= len(css)
        is_css = (attributes.get("type") or "text/css").lower() == "text/css"
        is_certain = is_css and "title" not in attributes and not (parent and parent.tag == "noscript")
        sheet = read_sheet(css, attributes.get("media") or "", is_certain) if self._budget.css >= 0 else None
        if sheet is None:
            self.is_complete = False
        elif sheet:
            self.sheets.append((self._places, sheet))
            self._places += len(css)

    def _wake(self, name: str) -> None:
        self._awake.add(name)
        self._budget.steps -= len(self.sheets) * _STEPS_PER_ELEMENT
        if self._budget.steps < 0:
            self.is_complete = False
            return
        for first, sheet in self.sheets:
            for rule in sheet.get(name, ()):
                if first + rule.place not in self._applied:
                    self._applied.add(first + rule.place)
                    self._apply(rule, first + rule.place)

    def _apply(self, rule: Rule, place: int) -> None:
        found, is_valid = [], True
        for selector, style in meaning_of(rule):
            try:
                found.append(([] if selector.is_name else self._matches(selector), selector, style))
            except SelectolaxError:  # browsers skip the whole rule, unless they know better
                is_valid = False
        for nodes, selector, style in found:
            match = selector.specificity, place, style if is_valid else possible(style)
            if selector.is_name:
                self._named.setdefault(selector.steps[0].lower(), []).append((selector.steps[0], match))
            for node in nodes:
                self.matched.setdefault(node.mem_id, []).append(match)

    def _matches(self, selector: Selector) -> list[LexborNode]:
        """Each step goes on from the elements that the last has marked, by an attribute that no page can spell."""
        budget, elements = self._budget, self._elements
        budget.steps -= _STEPS_PER_QUERY + elements * (_STEPS_PER_ELEMENT + selector.searches * elements // 2)
        if budget.steps < 0:
            self.is_complete = False
            return []
        matches = self._tree.css(selector.steps[0])
        for step in selector.steps[1:]:
            if not (marked := matches):
                break
            budget.steps -= _STEPS_PER_QUERY + _STEPS_PER_MATCH * len(marked)
            for node in marked:
                node.attrs["/"] = ""
            try:
                matches = self._tree.css(rf"[\/]{step}")
            finally:
                for node in marked:
                    del node.attrs["/"]
        budget.steps -= _STEPS_PER_MATCH * len(matches)
        return matches
