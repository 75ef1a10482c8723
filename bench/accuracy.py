"""How far deltatune's last logits are from a float32 run of transformers, beside transformers' own BF16 run.

    python3 accuracy.py CHECKPOINT --tokens 128,520,2048,8192 [-- FLAGS OF deltatune run]

Errors are relative, in the L2 norm, and the mean over eight random prompts of each length. Prints them
as JSON, and exits 1 if deltatune's is more than 5% above transformers'.
"""

import argparse
import json
import subprocess
import sys
import tempfile

import torch
from transformers import AutoModelForCausalLM

PROMPTS = 8


def logits_of_deltatune(checkpoint: str, ids: torch.Tensor, flags: list[str]) -> torch.Tensor:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(ids.tolist(), file)
        file.flush()
        command = [
            "deltatune",
            "run",
            "--model",
            checkpoint,
            "--ids-file",
            file.name,
            "--logits",
            "--json",
            *flags,
        ]
        return torch.tensor(json.loads(subprocess.check_output(command))["logits"], device="cuda")


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkpoint")
    parser.add_argument("--tokens", default="128,520,2048,8192")
    parser.add_argument("flags", nargs="*")
    args = parser.parse_intermixed_args()
    exact, narrow = (
        AutoModelForCausalLM.from_pretrained(args.checkpoint, dtype=dtype).cuda()
        for dtype in (torch.float32, torch.bfloat16)
    )

    def errors_on(ids: torch.Tensor) -> list[float]:
        reference, theirs = (
            model(ids[None].cuda(), logits_to_keep=1).logits[0, 0].float() for model in (exact, narrow)
        )
        ours = logits_of_deltatune(args.checkpoint, ids, args.flags)
        return [((logits - reference).norm() / reference.norm()).item() for logits in (ours, theirs)]

    within_bounds = True
    ours, theirs = {}, {}
    for tokens in map(int, args.tokens.split(",")):
        prompts = torch.randint(
            exact.config.vocab_size, (PROMPTS, tokens), generator=torch.Generator().manual_seed(tokens)
        )
        our_error, their_error = torch.tensor([errors_on(ids) for ids in prompts]).mean(0).tolist()
        ours[tokens], theirs[tokens] = round(our_error, 4), round(their_error, 4)
        within_bounds &= our_error <= 1.05 * their_error
    print(json.dumps({"deltatune": ours, "transformers in BF16": theirs}))
    return 0 if within_bounds else 1


if __name__ == "__main__":
    sys.exit(main())
