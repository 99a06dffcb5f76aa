import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.snippets import PAGES, ROOT, check, run_page, snippets, tokens

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@every_page
def test_snippets_fit_the_real_interface(page):
    for snippet in snippets(page):
        check(snippet)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(snippet.runs for snippet in snippets(page))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_snippets_run(page, furnish, run_apart):
    furnish("\n".join(snippet.text for snippet in snippets(page) if snippet.runs))
    run_apart(run_page, page)


def anchors(page):
    """As GitHub makes them."""
    found, parsed = [], tokens(page.read_text())
    for opening, inline in pairwise(parsed):
        if opening.type == "heading_open":
            text = "".join(child.content for child in inline.children)
            found.append(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-"))
    return {f"{name}-{repeat}" if (repeat := found[:i].count(name)) else name for i, name in enumerate(found)}


def links(text):
    for token in tokens(text):
        yield from re.findall(r'(?:src|href)="([^"]+)"', token.content) if token.type == "html_block" else ()
        for child in token.children or ():
            yield from filter(None, map(child.attrs.get, ("href", "src")))


def broken_links(text, page):
    for link in links(text):
        parts = urlsplit(link)
        target = page.parent / unquote(parts.path) if parts.path else page
        if not parts.scheme and (
            not target.exists()
            or (parts.fragment and target.suffix == ".md" and unquote(parts.fragment) not in anchors(target))
        ):
            yield link


@every_page
def test_links_resolve(page):
    broken = list(broken_links(page.read_text(), page))
    assert not broken


def test_the_readme_leads_to_every_page():
    linked = {urlsplit(link).path for link in links((ROOT / "README.md").read_text())}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= linked


def page_of(tmp_path, text):
    (tmp_path / "page.md").write_text(text)
    return tmp_path / "page.md"


def test_broken_links_are_found(tmp_path):
    text = "# The `top` bar\n[a](#the-top-bar) [b](page.md#gone) ![c](gone.png) [d](https://example.org/x)"
    assert list(broken_links(text, page_of(tmp_path, text))) == ["page.md#gone", "gone.png"]


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("\nprint(1)", "label the block"),
        ("bash\nvisfa serve x.zarr --prot 80", "--prot"),
        ("bash\nvisfa gng", "(?i)table"),
        ("bash\nvisfa explain x.zarr", "no command"),
        ("bash\nmake coffee", "coffee"),
        ("bash\ncurl example.org", "nothing checks"),
        ("python\n# Needs a GPU\nvf.Study.open('x', gpu=True)", "gpu"),
        ("python\n# Needs a GPU\nvf.plot.pie(x)", "pie"),
    ],
)
def test_a_block_that_is_not_run_is_still_checked(tmp_path, block, complaint):
    with pytest.raises(Exception, match=complaint):
        check(*snippets(page_of(tmp_path, f"```{block}\n```")))


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("python\n# Needs patience\nx / 0", "ZeroDivisionError"),
        ("python\nimport warnings; warnings.warn('stale')", "stale"),
        ("pycon\n>>> x\n2", "Expected"),
        ("bash\nvisfa info absent.zarr", "absent.zarr"),
    ],
)
def test_a_block_that_fails_fails_its_page(tmp_path, run_apart, block, complaint):
    with pytest.raises(pytest.fail.Exception, match=complaint):
        run_apart(run_page, page_of(tmp_path, f"```python\nx = 1\n```\n```{block}\n```"))
