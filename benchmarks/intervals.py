"""How often the reports' 95% intervals hold the true medal rate, in simulated sweeps.

python benchmarks/intervals.py
"""

import numpy as np

from mlebench_ray.analysis.stats import estimators, paired

SHAPES = [(75, 3), (22, 16), (22, 3), (4, 3)]  # competitions, seeds
SWEEPS = 1000
# As on the benchmark, most competitions are nearly always won, or nearly never.
ALPHA, BETA = 0.3, 0.5


def covers(random: np.random.Generator, competitions: int, seeds: int) -> list[bool]:
    chance = random.beta(ALPHA, BETA, (competitions, 1))
    better = chance**0.7
    first, second = ((random.random((competitions, seeds)) < each).astype(float) for each in (chance, better))
    truths_and_intervals = [
        (chance.mean(), estimators.over_seeds(first)),
        (ALPHA / (ALPHA + BETA), estimators.over_competitions(first.mean(axis=1))),
        ((better - chance).mean(), paired.difference_over_seeds(first, second)),
    ]
    return [low <= truth <= high for truth, (low, high) in truths_and_intervals]


def main() -> None:
    print("competitions  seeds  over seeds  over competitions  compare")
    for competitions, seeds in SHAPES:
        random = np.random.default_rng(0)
        rates = np.mean([covers(random, competitions, seeds) for _ in range(SWEEPS)], axis=0)
        print(f"{competitions:12}{seeds:7}{rates[0]:12.1%}{rates[1]:19.1%}{rates[2]:9.1%}")


if __name__ == "__main__":
    main()
