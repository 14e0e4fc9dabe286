#!/usr/bin/env python3
"""Estimates pi from random points. Usage: simulate.py POINTS SEED"""

import random
import sys


def main() -> None:
    points, seed = map(int, sys.argv[1:])
    draw = random.Random(seed).random
    inside = sum(draw() ** 2 + draw() ** 2 < 1 for _ in range(points))
    print(points, seed, 4 * inside / points, sep="\t")


if __name__ == "__main__":
    main()
