"""embed.py MODEL [DEVICE]: finds the text that is nearest to a query, by the cosine of their embeddings."""

import sys

import numpy as np

import deltatune

QUERY = "Open a file for reading."
TEXTS = ["x = [1, 2, 3] * 100", "Open the file and read it.", "Copyright (C) 2001"]

model = deltatune.Model(sys.argv[1], *sys.argv[2:])
vectors = model.embed([model.encode(text, literal=True) for text in [QUERY, *TEXTS]], pooling="mean")
vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)

print(TEXTS[np.argmax(vectors[1:] @ vectors[0])])
