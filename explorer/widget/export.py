"""Writing a session as a page or a picture."""

import os
from pathlib import Path
from typing import Any

from explorer.ir.saving import replacing
from explorer.session.session import Session
from explorer.widget.page import page_html


def export(session: Session, path: str | os.PathLike[str], **options: Any) -> None:
    content = page_html(session, **options).encode()
    with replacing(Path(path).expanduser()) as (file,):
        file.write(content)
