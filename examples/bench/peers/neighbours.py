"""scikit-learn's side. Usage: neighbours.py kd_tree|brute K TRAIN TEST OUTPUT"""

import sys
from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsClassifier


def main() -> None:
    algorithm, k, train, test, output = sys.argv[1:]
    known = [line.rsplit(",", 1) for line in Path(train).read_text().splitlines()]
    # Numbered in byte order, so that a tied vote goes to the first label.
    names, labels = np.unique([label for _, label in known], return_inverse=True)
    model = KNeighborsClassifier(int(k), algorithm=algorithm, n_jobs=2)
    model.fit(np.loadtxt([point for point, _ in known], delimiter=","), labels)

    lines = Path(test).read_text().splitlines()
    found = names[model.predict(np.loadtxt(lines, delimiter=","))].tolist()
    with open(output, "w") as out:
        out.writelines(f"{x}\t{label}\n" for x, label in zip(lines, found, strict=True))


if __name__ == "__main__":
    main()
