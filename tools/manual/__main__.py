"""Run the guides in a real JupyterLab, store what they print, and take the manual's pictures.

    python -m tools.manual MODELS [NAME...]

MODELS is the folder that `python -m benchmarks.models` fills. A NAME is a guide's file name without
`.md`, or the name of a reference page's picture. Without any, everything is made again.
"""

import argparse
import tempfile
from pathlib import Path

from tests.helpers.browser import chromium
from tests.helpers.lab import jupyterlab
from tools.manual.guides import GUIDES, refresh
from tools.manual.pictures import FOR_REFERENCE
from tools.manual.studio import Studio


def main() -> None:
    guides = {path.stem: path for path in sorted(GUIDES.glob("*.md"))}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    known = [*guides, *FOR_REFERENCE]
    if unknown := set(arguments.names) - set(known):
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(known)}")

    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        for model in arguments.models.resolve().iterdir():
            (home / model.name).symlink_to(model)
        with jupyterlab(home) as url, chromium() as browser:
            studio = Studio(browser, url, home)
            for name in arguments.names or known:
                print(name, flush=True)
                studio.clear()
                if name in guides:
                    refresh(guides[name], studio)
                else:
                    FOR_REFERENCE[name](studio)
                    studio.save(name)


if __name__ == "__main__":
    main()
