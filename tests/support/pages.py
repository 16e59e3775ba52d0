"""What an HTML report holds, read without a browser."""

import base64
import json
import re
import zlib


def stored_diffs(page):
    data = json.loads(re.search('<script type="application/json" id="data">(.*?)</script>', page)[1])
    return ["\n".join(json.loads(zlib.decompress(base64.b64decode(each)))["lines"]) for each in data["diffs"]]
