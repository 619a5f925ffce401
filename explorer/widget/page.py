"""A self-contained HTML page: the widget's front end, with recorded answers in place of a kernel."""

import base64
import gzip
import html
from collections import defaultdict

from explorer.session.history import History
from explorer.support.garbage_collection import collector_paused
from explorer.widget.bundle import page_code
from explorer.widget.folders import without_folders
from explorer.widget.messages import Contents
from explorer.widget.panels.history import history_state
from explorer.widget.protocol import RECORDERS, REQUESTS, encode
from explorer.widget.viewer import Viewer

_COMPRESSION = 5  # Level 6 takes half as long again to save 5%.
_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<title>{title}</title>
<body style="margin: 0">
<script type="application/gzip" id="explorer-recording">{recording}</script>
<script type="module">{code}</script>
</html>
"""


def page_html(session: History, weights: bool = False, left_to_right: bool = False) -> str:
    viewer = Viewer(session)
    answers: dict[str, int] = {}  # Most steps leave most answers as they were, so each is kept once.
    numbers: dict[str, dict[str, int]] = defaultdict(dict)
    with session.lock, session.all_read(), session.line[session.index].seen_whole(), collector_paused():
        history = history_state(viewer, revision=0)
        for record in RECORDERS:
            for name, key, answer in record(viewer, weights):
                numbers[name][encode(key)] = answers.setdefault(encode(answer), len(answers))
    viewer.close()
    kinds = {name: each.kind for name, each in REQUESTS.items()}
    # One line each, so that the page parses only the answers that it uses.
    lines = "\n".join([encode(Contents(history, kinds, numbers, left_to_right)), *answers])
    lines = without_folders(lines, session)
    return _TEMPLATE.format(
        title=html.escape(session.graph.header.title),
        recording=base64.b64encode(gzip.compress(lines.encode(), _COMPRESSION, mtime=0)).decode(),
        code=page_code(),
    )
