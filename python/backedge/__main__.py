"""The `backedge` command."""

import sys


def main() -> int:
    from . import _native

    return _native.main(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
