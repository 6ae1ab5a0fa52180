"""Prints the README's picture: the live view of a recorded install, from its golden transcript."""

import re
from html import escape

from tests.support.transcripts import GOLDEN

COMMAND = "$ kubectl op-install badimage -n demo --wait"
COLOURS = {"✔": "#3fb950", "◎": "#39c5cf", "✗": "#f85149", "warning:": "#d29922"}
LINE_HEIGHT, CHARACTER_WIDTH, MARGIN = 20, 8.5, 16


def picture():
    frame = (GOLDEN / "wait-stuck-pty-120.txt").read_text().split("--- after 30s\n")[1].split("--- ")[0]
    lines = [COMMAND, *frame.splitlines()]
    width, height = round(max(map(len, lines)) * CHARACTER_WIDTH) + 2 * MARGIN, len(lines) * LINE_HEIGHT + 2 * MARGIN

    def row(index, line):
        text = re.sub(
            "|".join(COLOURS), lambda mark: f'<tspan fill="{COLOURS[mark[0]]}">{mark[0]}</tspan>', escape(line)
        )
        return f'<text x="{MARGIN}" y="{MARGIN + 14 + index * LINE_HEIGHT}" xml:space="preserve">{text}</text>\n'

    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="monospace" font-size="14">\n'
        f'<rect width="100%" height="100%" rx="8" fill="#0d1117"/>\n<g fill="#e6edf3" style="white-space: pre">\n'
        f"{''.join(row(*each) for each in enumerate(lines))}</g>\n</svg>\n"
    )


if __name__ == "__main__":
    print(picture(), end="")
