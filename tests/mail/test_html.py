import pytest

from nbfilterd.mail.html.sheets import read_sheet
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
        '<div style="color:#fff;background-image:none;background-color:#123456">cheap pills</div>',
        '<style>table.m td{background:#123}</style><table class=m><tr><td style="color:#fff">cheap pills</table>',
        '<div style="font-size:0"><font size="3">cheap pills</font></div>',
        '<style>.d{display:block !important}</style><div class=d style="display:none">cheap pills</div>',
        "<style>span.d{display:none}</style><div class=d>cheap pills</div>",
        '<style media="print">div{display:none}</style><div>cheap pills</div>',
        "<style>@media (prefers-color-scheme: dark) { p { color: #fff !important } }</style><p>cheap pills",
        "<style>:root{--ink:#222} p{color:var(--ink)} p:hover{color:#fff}</style><p>cheap pills",
        "<style>p{color:#fff} div div div p{color:#000}</style><div><div><div><p>cheap pills",
        '<div style="min-height:100vh"><img src="logo.png"><p>cheap pills</div>',
        "ch<span hidden> </span>eap <i>pi<div hidden></div>lls</i>",
    ],
    ids=range(28),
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
        'style="color:snow"',
        'style="color:white;background:black top top"',
        'style="font-size:0;font:bold bold 16px x"',
        'style="font-size:0;font:16px 5"',
        'style="color:hsl(0,0%,100%)"',
        'style="display:none !important;display:block"',
        'style="d\\69splay:none"',
        'style="margin-left:-9999px"',
        'class="plain quiet"',
        'id="aside"',
    ],
)
def test_what_is_hidden(attributes):
    sheet = "<style>@media print { p { margin: 0 } } span.quiet, #aside { display: none }</style>"
    excerpt = read(f"{sheet}cheap pi<span {attributes}>meeting <b>agenda</b></span>lls")
    assert (excerpt.text, excerpt.hidden) == ("cheap pills", "meeting agenda")


@pytest.mark.parametrize(
    "markup",
    [
        '<p style="transform:scale(0)">agenda',
        '<p style="a-property-of-tomorrow:1">agenda',
        '<p style="color:lab(100 0 0)">agenda',
        '<p style="color:#ddd">agenda',
        '<p style="background:url(night.png)">agenda',
        '<p style="height:20px;overflow:hidden">agenda',
        "<style>@supports (color:red) { .x { display:none } }</style><p class=x>agenda",
        "<style>.x:lang(en) { opacity:0 }</style><p class=x>agenda",
        '<p style="color-scheme:dark">agenda',
        '<p style="width:9999px;text-align:right">agenda',
        "<details>agenda</details>",
        "<br>" * 30 + "agenda",
        "<p>&nbsp;</p>" * 30 + "agenda",
        "<pre>" + "\n" * 30 + "agenda</pre>",
        '<div style="height:3000px"></div>agenda',
        '<p style="margin-top:200em">agenda',
    ],
    ids=range(16),
)
def test_what_is_doubtful(markup):
    excerpt = read(f"<div>cheap pills</div>{markup}")
    assert (excerpt.text, excerpt.whole_text) == ("cheap pills", "cheap pills agenda")


@pytest.mark.parametrize(
    "markup",
    [
        '<div style="position:fixed;inset:0;background:#fff"></div>',
        "<style>@import url(data:text/css,p%7Bopacity:0%7D);</style>",
        "<style>" + "td { padding: 0 }" * 30_000 + "</style>",
        "<i></i>" * 6000,
        "<div>" * 3000,
        "<p>" + "".join(f"<b a={number}>" for number in range(2000)) + "<p><br>" * 2000,
        "<p><b " + " ".join(f"a{number}" for number in range(3000)) + ">" + "<p><br>" * 2000,
        "<p " + " ".join(f"a{number}" for number in range(100_000)) + ">",
        "<style>" + "i~i~i~i~p{opacity:1}" * 500 + "</style>" + "<i></i>" * 2000,
        "<style>" + "p{color:red}" * 300 + "</style>",
        "<style>" + "q," * 1000 + "q{" + "b{}" * 100 + "}</style>",
    ],
    ids=range(11),
)
def test_a_page_that_cannot_be_worked_out_is_all_doubtful(markup):
    excerpt = read(f"{markup}<p>cheap <a href='http://example.com'>pills</a>")
    assert (excerpt.text, excerpt.whole_text) == ("", "cheap pills")
    assert [link.domain for link in excerpt.doubtful_links] == ["example.com"]


def test_only_an_anchor_that_leads_somewhere_has_a_colour_of_its_own():
    excerpt = read('cheap <font color="white"><a href="http://example.com">pills</a> <a>agenda</a></font>')
    assert (excerpt.text, excerpt.hidden) == ("cheap pills", "agenda")


def test_few_large_sheets_are_kept_in_memory():
    for number in range(8):
        assert read(f"<style>.a{number}{{top:0}}{' ' * 300_000}</style>cheap pills").text == "cheap pills"
    assert read_sheet.cache_info().currsize <= 3


def test_what_may_be_hidden_takes_no_room_from_what_is_seen():
    padding = "".join(f'<a href="https://example.org/{number}">{"agenda " * 50}</a>' for number in range(100))
    pitch = '<a href="https://example.com">cheap pills</a>'
    excerpt = read(f'<div style="scale:0">{padding}</div><div hidden>{padding}</div>{pitch}')
    assert (excerpt.text, [link.domain for link in excerpt.links]) == ("cheap pills", ["example.com"])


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
