"""chat.py MODEL [DEVICE]: a conversation in the terminal, in which the model may look at the clock."""

import sys
import time

import deltatune

TOOLS = [{"type": "function", "function": {"name": "clock", "description": "Gives the local date and time"}}]

model = deltatune.Model(sys.argv[1], *sys.argv[2:])
chat = deltatune.Conversation(model, [{"role": "system", "content": "Be brief."}], tools=TOOLS)

for line in sys.stdin:
    messages = [{"role": "user", "content": line}]
    while messages:
        stream = chat.stream(messages, thinking=False, max_tokens=200)
        for text in stream:
            print(text, end="", flush=True)
        messages = [{"role": "tool", "content": time.ctime()} for _ in stream.finish().tool_calls]
    print()
