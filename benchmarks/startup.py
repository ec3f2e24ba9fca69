"""Times `boxsift --help`, and `boxsift stats` on a dataset: the median of five fresh processes.

python benchmarks/startup.py ../shared/data/bdd100k
"""

import sys
from statistics import median

from processes import run

if __name__ == "__main__":
    missed = False
    for words, target in ((["--help"], 0.3), (["stats", sys.argv[1]], 1.5)):
        seconds = median(run("-m", "boxsift", *words)[1] for _ in range(5))
        print(f"boxsift {words[0]}: {seconds:.2f} s (target {target} s)")
        missed |= seconds >= target
    sys.exit("A target was missed." if missed else 0)
