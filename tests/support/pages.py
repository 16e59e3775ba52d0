"""What an HTML report holds, read without a browser."""

import base64
import json
import re
import zlib


def stored_diffs(page):
    data = json.loads(re.search('<script type="application/json" id="data">(.*?)</script>', page)[1])
    return ["\n".join(json.loads(zlib.decompress(base64.b64decode(each)))["lines"]) for each in data["diffs"]]


def framed(report, address):
    """A page that holds the report as a forge serves an attachment, and a box to paste into."""
    frame = (
        f'<iframe sandbox="allow-scripts" src="{report.name}{address}" width="1100" height="600"></iframe>'
    )
    (path := report.with_name("forge.html")).write_text(f"<!doctype html><textarea></textarea>{frame}")
    return path
