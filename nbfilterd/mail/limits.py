"""How much of a message is read. What lies past a limit is read more roughly, or skipped, and never counts for ham."""

from msgspec import Struct

KIB = 1024

# What is looked at
MAX_STRAY_LINES = 1000  # among the header fields
MAX_CONTENT_FIELD = 4 * KIB
MAX_PREAMBLE = 8 * KIB  # searched for a boundary, when the declared one is wrong
MAX_DEPTH = 20
MAX_PARTS = 500
MAX_SALVAGED_PARTS = 20  # the longest, of those past either limit
MAX_SALVAGE_DELIMITERS = 100_000
MAX_SEARCHED_BYTES = 256 * KIB * KIB  # for boundaries: each level of nesting searches its own bytes again
MAX_BODY_BYTES = 4 * KIB * KIB  # of all text and HTML parts together, before decoding
TAIL_BYTES = 64 * KIB  # of a page that is too long
MAX_TAGS = 10_000  # of all HTML parts together
MAX_ATTRIBUTES = 100  # of one tag
MAX_COPIED_BYTES = 128 * KIB * KIB  # that the HTML parser might spend on formatting tags that are left open
MAX_CSS = 384 * KIB  # characters of all style sheets and attributes together
MAX_STYLE = 4000  # characters of one rule or attribute
MAX_EFFECTS = 200  # on legibility, of all the rules that pick one element
MAX_SELECTOR_STEPS = 60_000_000
MAX_ENCODED_MESSAGES = 5  # attached in base64, or as files
MAX_PDFS = 2
MAX_PDF_BYTES = 4 * KIB * KIB  # of each, before decoding
MAX_PDF_INFLATED = 2 * KIB * KIB
MAX_PDF_OBJECTS = 5000
MAX_PDF_STEPS = 50_000  # mostly words of its drawing commands
MAX_PDF_TEXT = 2000
MAX_WRAPPED_URL = 2000
MAX_REDIRECTS = 3

LITTLE_TEXT = 1000  # characters: with no more of its own, a message's PDFs are opened
PREVIEW_TEXT = 300  # a newsletter hides one line, for the inbox to show beside the subject
GAP_LINES = 25  # blank ones, after which text is far down

# What is kept, in characters or items
MAX_MAIN_HEADER = 1000
MAX_OTHER_HEADER = 300
MAX_HEADER_REPEATS = 10
MAX_TEXT = 10_000
MAX_HIDDEN = 2000
MAX_LINKS = 60
MAX_URL = 200
MAX_MARKUP = 80
MAX_LISTED_PARTS = 30
MAX_NAME = 100  # of a file, a type, a charset or a tag


class Budget(Struct):
    """What is left of the limits that a message's parts share."""

    bytes: int = MAX_BODY_BYTES
    tags: int = MAX_TAGS
    css: int = MAX_CSS
    steps: int = MAX_SELECTOR_STEPS
    messages: int = MAX_ENCODED_MESSAGES
    pdfs: int = MAX_PDFS
