"""How well the reader study's statistics keep their levels: `python -m benchmarks.study_statistics`."""

import numpy as np
from scipy.stats import multinomial

from unstained.stats.agreement import cohen, compare_readers, tango

STUDIES, MARGIN = 1000, 0.1


def statistics():
    rng = np.random.default_rng(0)
    for cases in (25, 100):
        for apart in (0.01, 0.03, 0.1):
            shares = np.array([0.2 - apart, apart, apart, 0.8 - apart])
            true, drawn = 1 - 2 * apart / 0.32, rng.choice(4, (STUDIES, cases), p=shares)
            found = [cohen(*np.divmod(one, 2)).kappa for one in drawn]
            covered = np.mean([one.low <= true <= one.high for one in found if not np.isnan(one.value)])
            print(f"{cases} cases, true kappa {true:.2f}: the interval covers it in {covered:.1%}")
        # Summed exactly over all outcomes, for an arm that is worse by just the margin.
        pairs = [(new, old) for new in range(cases + 1) for old in range(cases + 1 - new)]
        claimed = [(*pair, cases - sum(pair)) for pair in pairs if tango(*pair, cases, MARGIN).non_inferior]
        rates = [
            multinomial.pmf(claimed, cases, [new, new + MARGIN, 1 - 2 * new - MARGIN]).sum()
            for new in np.linspace(0, 0.3, 61)
        ]
        print(f"{cases} cases, one reader: wrongly non-inferior in at most {max(rates):.1%}")
        # Hard cases trip several readers at once.
        kinds = rng.choice([-1, 0, 1], (STUDIES, cases, 1), p=[0.3, 0.6, 0.1])
        studies = kinds * (rng.random((STUDIES, cases, 3)) < 0.5) * 1.0
        rate = np.mean([compare_readers(study, MARGIN).non_inferior for study in studies])
        print(f"{cases} cases, three readers: wrongly non-inferior in {rate:.1%}")


if __name__ == "__main__":
    statistics()
