"""A mapper: reads lines, and prints a key, a tab and a value for each record.

Try it on its own with: python3 map.py < data/sample.txt
"""

import io
import re
import sys


def main() -> None:
    # Real data has bytes that are not UTF-8, and only LF ends a record.
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")

    for line in sys.stdin:
        for word in re.findall(r"\w+", line.lower()):
            sys.stdout.write(f"{word}\t1\n")


if __name__ == "__main__":
    main()
