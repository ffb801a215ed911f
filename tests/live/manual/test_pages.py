"""Every link within the repository leads somewhere, and the README leads to every page."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest
from driving import ROOT
from pages import MANUAL, anchors, links, name

OTHERS = [ROOT / path for path in ("ARCHITECTURE.md", "CHANGELOG.md", "benchmarks/README.md")]


def targets(page: Path) -> list[tuple[Path, str]]:
    return [
        ((page.parent / url.path).resolve() if url.path else page, url.fragment)
        for url in map(urlsplit, links(page))
        if not url.scheme
    ]


@pytest.mark.parametrize("page", MANUAL + OTHERS, ids=name)
def test_links_lead_somewhere(page: Path) -> None:
    broken = [
        f"{name(target)}#{anchor}"
        for target, anchor in targets(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_is_in_an_index() -> None:
    indexes = [page for page in MANUAL if page.name == "README.md"]
    listed = {target for index in indexes for target, _ in targets(index)}
    assert [name(page) for page in MANUAL[1:] if page not in listed] == []
