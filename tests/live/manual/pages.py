"""The manual's pages, parsed. docs/testing.md has the rules for their code blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

from driving import ROOT
from markdown_it import MarkdownIt
from markdown_it.token import Token

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@dataclass
class Block:
    language: str
    text: str
    line: int
    comment: str

    def marked(self, word: str) -> str | None:
        """What follows `word` in the comment on the line before the block."""
        found = re.fullmatch(rf"<!-- {word} (.+) -->", self.comment)
        return found[1] if found else None


def name(page: Path) -> str:
    return str(page.relative_to(ROOT))


def tokens(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(page: Path) -> list[Block]:
    lines = ["", *page.read_text().splitlines()]
    return [
        Block(token.info, token.content, token.map[0] + 1, lines[token.map[0]].strip())
        for token in tokens(page)
        if token.type in ("fence", "code_block") and token.map
    ]


def links(page: Path) -> list[str]:
    return [
        str(child.attrs["href" if child.type == "link_open" else "src"])
        for token in tokens(page)
        for child in token.children or []
        if child.type in ("link_open", "image")
    ]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    parsed = tokens(page)
    headings = [parsed[at + 1].content for at, t in enumerate(parsed) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
