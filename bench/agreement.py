"""How far a quantised model's plan lies from the variant that dequantizes its weights to memory.

    python3 agreement.py MODEL [--profile FILE]

Prints the relative L2 distance of the last logits, for the worst of four random prompts of each length.
"""

import argparse

import numpy as np
from numpy.typing import NDArray

import deltatune

LENGTHS = (1, 8, 128, 2048)
PROMPTS = 4


def logits_of(model: deltatune.Model) -> NDArray[np.float64]:
    random = np.random.default_rng(0)
    rows = []
    for length in np.repeat(LENGTHS, PROMPTS):
        sequence = model.start()
        sequence.append(random.integers(0, model.info.vocabulary, length))
        rows.append(sequence.logits())
    return np.array(rows, np.float64).reshape(len(LENGTHS), PROMPTS, -1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--profile")
    args = parser.parse_args()
    expected = logits_of(
        deltatune.Model(args.model, profile="none", settings=["variant=expand"], draft="off")
    )
    logits = logits_of(deltatune.Model(args.model, profile=args.profile, draft="off"))
    distances = np.linalg.norm(logits - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    for length, worst in zip(LENGTHS, distances.max(axis=1), strict=True):
        print(f"{length:5} tokens: {worst:.4f}")


if __name__ == "__main__":
    main()
