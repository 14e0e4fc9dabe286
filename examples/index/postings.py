#!/usr/bin/env python3
"""Turns "path<TAB>line" into "word<TAB>path" for each word of the line."""

import re
import sys


def main() -> None:
    for record in sys.stdin.buffer:
        path, _, line = record.partition(b"\t")
        for word in set(re.findall(r"\w+", line.decode(errors="replace").lower())):
            sys.stdout.buffer.write(b"%s\t%s\n" % (word.encode(), path))


if __name__ == "__main__":
    main()
