"""rerank.py MODEL [DEVICE]: orders passages by how likely each is after a query, which is read only once."""

import sys

import deltatune

QUERY = "Return the number of"
PASSAGES = [" zebra quartz jukebox", " bytes in the file.", " of of the the"]

model = deltatune.Model(sys.argv[1], *sys.argv[2:])
query = model.start()
query.append(model.encode(QUERY))

scores = query.score_candidates([model.encode(passage, literal=True) for passage in PASSAGES])
for score, passage in sorted(zip((each.mean() for each in scores), PASSAGES, strict=True), reverse=True):
    print(f"{score:6.2f} {passage}")
