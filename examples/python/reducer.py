#!/usr/bin/env python3
"""Adds up "word<TAB>count" lines in which equal words are together."""

import sys
from itertools import groupby


def main() -> None:
    pairs = (line.split(b"\t") for line in sys.stdin.buffer)
    words = 0
    for word, group in groupby(pairs, key=lambda pair: pair[0]):
        total = sum(int(count) for _, count in group)
        sys.stdout.buffer.write(b"%s\t%d\n" % (word, total))
        words += 1
    print(f"reporter:counter:wordcount,different words,{words}", file=sys.stderr)


if __name__ == "__main__":
    main()
