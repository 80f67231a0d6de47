"""Draws docs/speed.svg from the tables in docs/benchmarks.md: python -m benchmarks.chart"""

import math
import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
FORMATS = ("Avro", "Protobuf", "JSON Schema")
LEFT, PER_DECADE, ROW = 210, 190, 26


def ratios() -> dict[str, float]:
    """Confluent's time as a multiple of ours, for the order workload."""
    found, heading = {}, [""]
    for line in re.findall(r"(?m)^\|.*", (DOCS / "benchmarks.md").read_text("utf-8")):
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if cells[1] == "Workload":
            heading = cells
        elif heading[0] in FORMATS and cells[:2] in (["encode", "order"], ["decode", "order"]):
            found[f"{heading[0]}, {cells[0]}"] = float(cells[heading.index("Confluent")])
        elif cells[0].startswith("Kafka, "):
            found[cells[0].replace("`", "")] = float(cells[-1])
    return found


def main() -> None:
    bars = ratios()
    bottom = 45 + ROW * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{bottom + 30}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="24" font-weight="bold">Times as fast as Confluent, order workload</text>',
    ]
    for decade in range(3):
        x = LEFT + PER_DECADE * decade
        parts.append(f'<path d="M{x} 38V{bottom}" stroke="#ccc"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{10**decade}</text>')
    for row, (label, ratio) in enumerate(bars.items()):
        y, width = 45 + ROW * row, round(PER_DECADE * math.log10(ratio))
        parts.append(f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{label}</text>')
        parts.append(f'<rect x="{LEFT}" y="{y}" width="{width}" height="18" fill="#2b6cb0"/>')
        parts.append(f'<text x="{LEFT + width + 6}" y="{y + 13}">{ratio:.3g}</text>')
    (DOCS / "speed.svg").write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
