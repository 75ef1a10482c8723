"""serve.py MODEL [DEVICE]: answers concurrent requests, which share each pass through the model."""

import asyncio
import sys

import deltatune

PROMPTS = ["Return the number of", "This module provides", "If the file"]

model = deltatune.Model(sys.argv[1], *sys.argv[2:])


async def answer(scheduler: deltatune.Scheduler, prompt: str) -> None:
    completion = await asyncio.wrap_future(scheduler.submit(model.encode(prompt), max_tokens=12))
    print(repr(prompt + completion.text))


async def main() -> None:
    with deltatune.Scheduler(model) as scheduler:
        await asyncio.gather(*(answer(scheduler, prompt) for prompt in PROMPTS))


asyncio.run(main())
