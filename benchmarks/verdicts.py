"""How often the lab's tests find a difference that is not there, and one that is, in seeded simulations."""

import sys
from dataclasses import replace

from tests.simulations import Study, feature_share_found

TRIALS = int(sys.argv[1]) if sys.argv[1:] else 1000
CASES = {
    "Equal": Study(),
    "Useless": Study((0.5, 0.5)),
    "Twins": Study(twins=True),
    "One learns": Study((0.5, 0.5), learn=(True, False)),
    "Failing": Study((0.8, 0.8), failing=0.2),
    "25 points": Study((0.8, 0.55)),
    "10 points": Study((0.8, 0.7), rows=1000),
}

print(f"The share of {TRIALS:,} trials with p < 0.05\n\n| Test | Seeds | {' | '.join(CASES)} |")
for folds in (2, 3, 5, 10, None):
    for seeds in (1, 3):
        shares = (replace(study, folds=folds, seeds=seeds).share_found(TRIALS) for study in CASES.values())
        cells = [f"{folds} folds" if folds else "A test split", seeds, *(f"{share:.3f}" for share in shares)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
for metric in ("f1", "f1_macro", "mcc", "roc_auc"):
    shares = (replace(study, metric=metric).share_found(TRIALS) for study in CASES.values())
    print(f"| 5 folds, by {metric} | 1 | {' | '.join(f'{share:.3f}' for share in shares)} |", flush=True)
for twins, singles in ((100, 0), (50, 100), (0, 200)):
    false, found = (feature_share_found(TRIALS, twins=twins, singles=singles, effect=effect) for effect in (0, 0.2))
    print(f"A feature on {twins} twins and {singles} other rows: {false:.3f} with no effect, {found:.3f} with 0.2 SD")
