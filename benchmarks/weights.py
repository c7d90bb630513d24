"""What learned weights and VSM's editing are worth: `python -m benchmarks.weights`."""

import numpy as np

from benchmarks.harness import generated
from benchmarks.public_data import given_split
from ibl_core import VSM, EditedVSM
from ibl_core.evaluation.generators import DOMAINS, TARGET
from ibl_core.registry import build

SAMPLES = 10
# Waveform's first and last three attributes are nearly all noise themselves.
PADDED = {"led": (17, slice(0, 7)), "waveform": (19, slice(3, 18))}


def on_padded(name, domain, seed):
    """Accuracy, and how often a relevant attribute outweighs an irrelevant one."""
    irrelevant, relevant = PADDED[domain]
    table = DOMAINS[domain].table(3000, seed, irrelevant)
    X, y = table.drop_columns(TARGET), table[TARGET].to_numpy()
    model = build(name, seed=seed).fit(X[:1000], y[:1000])
    weights = getattr(model, "weights_", None)
    ranked = np.nan if weights is None else np.mean(weights[relevant, None] > weights[-irrelevant:])
    return model.score(X[1000:], y[1000:]), ranked


def main():
    print("| learner | LED + 17 | ranked | Waveform + 19 | ranked |\n" + "|---" * 5 + "|")
    for name in ("ib1", "ib3", "ib4", "vsm", "lmnn", "condenser"):
        means = [np.mean([on_padded(name, d, s) for s in range(SAMPLES)], axis=0) for d in PADDED]
        cells = (f"{100 * mean:.1f}".replace("nan", "") for mean in np.ravel(means))
        print(f"| `{name}` | " + " | ".join(cells) + " |", flush=True)

    print("\n| data | VSM | edited | rows removed |\n" + "|---" * 4 + "|")
    waveform = *generated("waveform", 5000), *generated("waveform", 20_000, seed=1)
    for name, (X, y, *test) in {
        "pendigits": given_split("pendigits"),
        "Waveform": waveform,
    }.items():
        whole, edited = VSM().fit(X, y), EditedVSM().fit(X, y)
        shares = whole.score(*test), edited.score(*test), 1 - len(edited.sample_indices_) / len(y)
        print(f"| {name} | " + " | ".join(f"{100 * share:.1f}" for share in shares) + " |")


if __name__ == "__main__":
    main()
