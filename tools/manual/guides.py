"""Running a guide: its `py` blocks in order, with each `text` block and picture made on the way."""

import re
from pathlib import Path

from tools.manual.pictures import FOR_GUIDES
from tools.manual.studio import DOCS, Studio

GUIDES = DOCS / "guides"
PART = re.compile(
    r"^```py\n(?P<code>.*?)^```\n(?P<output>\n```text\n.*?^```\n)?|\]\(\.\./images/(?P<picture>[\w-]+)\.webp\)",
    re.MULTILINE | re.DOTALL,
)
MOST_LINES = 12


def refresh(guide: Path, studio: Studio) -> None:
    def made(part: re.Match[str]) -> str:
        if name := part["picture"]:
            FOR_GUIDES[name](studio)
            studio.save(name)
            return part[0]
        printed = studio.run(part["code"])
        output = f"\n```text\n{shortened(printed)}\n```\n" if printed else ""
        return f"```py\n{part['code']}```\n{output}"

    guide.write_text(PART.sub(made, guide.read_text("utf-8")), "utf-8")


def shortened(printed: str) -> str:
    lines = [line.rstrip() for line in printed.splitlines()]
    return "\n".join(lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 1], "…"])
