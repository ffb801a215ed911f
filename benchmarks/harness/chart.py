"""An SVG chart with a row for each area and a dot for each job, on a logarithmic scale."""

import math
from collections.abc import Sequence
from html import escape
from statistics import geometric_mean

from harness.report import ratios_by_area
from harness.results import Result

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 130, 690, 56, 24
TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32]
STYLE = """text { font: 13px system-ui, sans-serif; fill: #24292f }
line { stroke: #d8dee4 } .even { stroke: #57606a } .mean { stroke: #24292f; stroke-width: 3 }
circle { fill: #0969da; opacity: 0.55 } .lost { fill: #cf222e }"""


def across(ratio: float) -> float:
    """A ratio beyond the scale stands at its end."""
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + (RIGHT - LEFT) * min(max(share, 0), 1), 1)


def text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, kind: str) -> str:
    return f'<line class="{kind}" x1="{x}" x2="{x}" y1="{top}" y2="{bottom}"/>'


def svg(results: Sequence[Result]) -> str:
    areas = sorted(ratios_by_area(results).items(), key=lambda area: -geometric_mean(area[1]))
    bottom = TOP + ROW * len(areas)
    title = (
        "The fastest other tool's time over caslet's. A dot is a job; a bar, the geometric mean."
    )
    shapes = [text(WIDTH / 2, 20, "middle", title)]
    for tick in TICKS:
        shapes.append(text(across(tick), TOP - 8, "middle", f"{tick}x"))
        shapes.append(upright(across(tick), TOP, bottom, "even" if tick == 1 else "tick"))
    for place, (area, ratios) in enumerate(areas):
        y, mean = TOP + ROW * place + ROW // 2, geometric_mean(ratios)
        shapes.append(text(LEFT - 10, y + 4, "end", area.replace("_", " ")))
        for ratio in ratios:
            kind = "lost" if ratio < 1 else "won"
            shapes.append(f'<circle class="{kind}" cx="{across(ratio)}" cy="{y}" r="4"/>')
        shapes.append(upright(across(mean), y - 8, y + 8, "mean"))
        shapes.append(text(WIDTH - 12, y + 4, "end", f"{mean:.1f}x"))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 12}">',
            f"<style>{STYLE}</style>",
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
