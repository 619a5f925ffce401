"""The page's code, as an exported page holds it and as a widget sends it."""

import base64
import gzip
import hashlib
from pathlib import Path

# It does not wait at the top level, since anywidget gives up on a module that takes two seconds to load.
_UNPACKER = """
const page = globalThis.irExplorerPages?.["%s"] ?? (async () => {
  const text = atob("%s"), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const unpacked = new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip")));
  const url = URL.createObjectURL(new Blob([await unpacked.arrayBuffer()], { type: "text/javascript" }));
  return import(url).finally(() => URL.revokeObjectURL(url));
})();
export default { render: async (view) => (await page).default.render(view) };
"""


def page_code() -> str:
    return Path(__file__).with_name("page.js").read_text(encoding="utf-8")


def packed_page_code() -> str:
    """A module of less than half the size, since every widget sends its own copy.

    It is not unpacked where the JupyterLab extension has loaded the very same code ahead.
    """
    code = page_code().encode()
    packed = base64.b64encode(gzip.compress(code, 6, mtime=0)).decode()
    return _UNPACKER % (hashlib.sha256(code).hexdigest()[:16], packed)
