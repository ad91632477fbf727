"""Highlights generated Python and JSON source as HTML with Pygments."""

import json
import sys
import zlib

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import JsonLexer, PythonLexer

FUNCTION = '''
@cached(size={n})
def measure_{n}(items, limit=0x{n:x}, *, label="run {n}"):
    """Adds up the items that are below the limit."""
    total = {n}.5  # a start that is not zero
    for index, item in enumerate(items):
        if item < limit and not isinstance(item, str):
            total += item ** 2 // (index + 1)
    return f"{{label}}: {{total:.2f}}"
'''


def main(scale):
    python = "".join(FUNCTION.format(n=n) for n in range(40))
    records = [{"id": n, "tags": ["a", "b<c"], "share": n / 7, "next": None} for n in range(300)]
    sources = [(python, PythonLexer()), (json.dumps(records, indent=2), JsonLexer())]
    formatter = HtmlFormatter(linenos="inline")
    checksum = 0
    for _ in range(max(1, round(18 * scale))):
        for source, lexer in sources:
            checksum = zlib.crc32(highlight(source, lexer, formatter).encode(), checksum)
    print(checksum)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
