#!/usr/bin/env python3
"""Writes "word<TAB>1" for each word on standard input."""

import sys
import unicodedata


class Spaces(dict[int, int]):
    """A table for str.translate that keeps only letters, marks, digits and _."""

    def __missing__(self, code: int) -> int:
        kind = unicodedata.category(chr(code))
        in_word = kind[0] in "LM" or kind == "Nd" or chr(code) == "_"
        self[code] = code if in_word else ord(" ")
        return self[code]


def main() -> None:
    spaces = Spaces()
    for line in sys.stdin.buffer:
        words = line.decode(errors="replace").translate(spaces).split()
        sys.stdout.buffer.write("".join(f"{word}\t1\n" for word in words).encode())


if __name__ == "__main__":
    main()
