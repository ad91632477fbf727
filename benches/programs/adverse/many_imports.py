"""Imports much of the standard library afresh: a great deal of code that runs once."""

import importlib
import sys

MODULES = """
argparse asyncio configparser csv dataclasses difflib doctest email.mime.multipart fractions
html.parser inspect json logging.config pathlib pdb pprint pydoc statistics tarfile tomllib unittest
xml.dom.minidom zipfile
""".split()


def main(scale):
    preloaded = set(sys.modules)
    found = 0
    for _ in range(max(1, round(8 * scale))):
        found += sum(importlib.import_module(name).__name__ == name for name in MODULES)
        for name in set(sys.modules) - preloaded:
            if (getattr(sys.modules[name], "__file__", None) or "").endswith(".py"):
                del sys.modules[name]
    print(found)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
