import pytest

from nbfilterd.mail.reader import read_excerpt
from tests.support.composing import HEAD, html, multipart, part


def read(markup):
    return read_excerpt(HEAD + html(markup))


@pytest.mark.parametrize(
    "markup",
    [
        "<p>cheap</p><p>pills</p>",
        "<table><tr><td>cheap<td>pills</table>",
        "cheap<br>pills",
        "ch<b></b>e<!-- agenda -->a<made-up>p</made-up> <span>p</span>ills",
        "&#99;heap&nbsp;p&#x69;l&shy;l&zwnj;s",
        "<title>Minutes</title><style>p { margin: 0 }</style><script>var a = '<p>'</script>cheap pills",
        "<html><body>cheap</body></html> pills",
        "<div>" * 300 + "cheap pills",
        "<style>" + ".wide td { padding: 4px 8px }\n" * 8000 + "</style>cheap pills",
        f'<img src="data:image/png;base64,{"A" * 1_000_000}">cheap pills',
        'cheap<font color="white"> </font>pills',
        '<td style="font-size:0"><div style="font-size:14px">cheap pills</div></td>',
        '<table><td bgcolor="#003366"><font color="#ffffff">cheap pills</font></td>',
        '<style>body { background: #000 }</style><body><p style="color:white">cheap pills</p>',
        '<style>@media (max-width: 600px) { .wide { display: none } }</style><p class="wide">cheap pills</p>',
        '<p style="display:none; display:block">cheap pills</p>',
        '<p style="border-width:0; overflow:hidden; font-size:0.9em">cheap pills</p>',
    ],
    ids=range(17),
)
def test_what_is_shown(markup):
    assert read(markup).text == "cheap pills"


@pytest.mark.parametrize(
    "attributes",
    [
        "hidden",
        'style="DISPLAY : none !important"',
        'style="display:/**/none"',
        'style="visibility:hidden"',
        'style="opacity:0"',
        'style="font-size:1px"',
        'style="font:0/0 serif"',
        'style="color:#FEFEFE"',
        'style="color:transparent"',
        'style="color:rgba(0,0,0,0)"',
        'style="color:rgb(0,0,128);background-color:#000080"',
        'style="display:block;max-height:0;overflow:hidden"',
        'style="position:absolute;left:-9999px"',
        'class="plain quiet"',
        'id="aside"',
    ],
)
def test_what_is_hidden(attributes):
    sheet = "<style>@media print { p { margin: 0 } } span.quiet, #aside { display: none }</style>"
    excerpt = read(f"{sheet}cheap pi<span {attributes}>meeting <b>agenda</b></span>lls")
    assert (excerpt.text, excerpt.hidden) == ("cheap pills", "meeting agenda")


def test_a_decoy_plain_version_is_not_read():
    for versions in ([part("agenda"), html("pills")], [html("pills"), part("agenda")]):
        assert read_excerpt(HEAD + multipart("alternative", *versions)).text == "pills"


@pytest.mark.parametrize(
    ("url", "domain"),
    [
        ("https://a.b.Example.co.uk:8080/x?y=example.net", "example.co.uk"),
        ("https://someone.github.io", "someone.github.io"),
        ("http://bank.example.org@login.example.com/", "example.com"),
        ("http://example.com\\@example.org/", "example.com"),
        ("http://%65xample.com./", "example.com"),
        ("http://192.0.2.7/x", "192.0.2.7"),
        ("http://[2001:db8::1]:80/", "[2001:db8::1]"),
        ("mailto:sales@mail.example.com?subject=a@b", "example.com"),
        ("#top", ""),
    ],
)
def test_where_a_link_leads(url, domain):
    assert [link.domain for link in read(f'<a href="{url}">here</a>').links] == [domain]


def test_links_in_plain_text():
    links = read_excerpt(HEAD + part("See (https://example.com/a), or www.example.net.")).links
    assert [link.url for link in links] == ["https://example.com/a", "www.example.net"]
