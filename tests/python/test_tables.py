"""bench/tables.py, and the manual's figures."""

import json
import shutil

import pytest
from support import ROOT, python

DRAWN = ("README.md", "docs/memory.md", "docs/performance.md", "docs/speed.svg")
CONTEXT = {"gpu": "Made-up card", "driver": "580.1", "commit": "0123456", "model": "0.8B"}


@pytest.fixture
def tree(tmp_path):
    for folder in ("bench", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "README.md", tmp_path)
    return tmp_path


def write_result(file, runs, context=CONTEXT, **keys):
    rows = [
        {"name": name, "run_name": f"{name}/manual_time", "real_time": us, "time_unit": "us", **keys}
        for name, times in runs.items()
        for us in times
    ]
    file.write_text(json.dumps({"context": context, "benchmarks": rows}))
    return file


def assert_unchanged(tree):
    for name in DRAWN:
        assert (tree / name).read_text() == (ROOT / name).read_text(), "see `bench/tables.py redraw`"


def test_the_pages_show_the_stored_results(tree):
    (tree / "docs/speed.svg").unlink()
    python(tree / "bench/tables.py", "redraw")
    assert_unchanged(tree)


def test_what_fits_has_a_cell_for_each_card(tree):
    contexts = {8: (0, 900), 12: (1999, 3700), 16: (200_000, 262_144), 24: (262_144, 262_144)}
    series = {
        f"kv{bits}/{card}": pair[i] for card, pair in contexts.items() for i, bits in enumerate((16, 8))
    }
    stored = tree / "bench/results/fits.json"
    figures = {"figures": {"M": {"weights": 3 << 29, **series}}}
    stored.write_text(json.dumps(json.loads(stored.read_text()) | figures))
    python(tree / "bench/tables.py", "redraw")
    assert "| `M` | 1.50 | No | 1k / 3k | 200k / All | All |" in (tree / "docs/memory.md").read_text()


def test_an_import_replaces_a_table_with_the_medians(tree):
    first = write_result(tree / "1.json", {"prefill/128": [1000, 9000, 2000], "operation/head/1": [5]})
    second = write_result(tree / "2.json", {"job/agent": [12_345_000]})
    python(tree / "bench/tables.py", "import", first, second)

    stored = json.loads((tree / "bench/results/0.8B.json").read_text())
    assert stored["figures"] == {"deltatune": {"prefill/128": 2, "job/agent": 12345}}
    page = (tree / "docs/performance.md").read_text()
    assert "| `job/agent` | 12,300 |\n\nMade-up card, driver 580.1, commit 0123456." in page
    assert "| `0.8B`, Made-up card | 2.00 | 12,300 |" in (tree / "README.md").read_text()


@pytest.mark.parametrize(
    ("context", "keys", "message"),
    [
        ({"emulated": "sm_75"}, {}, "--arch"),
        ({"model": "4B"}, {}, "has no table"),
        ({}, {"error_occurred": True}, "prefill/128 failed"),
    ],
)
def test_an_unfit_result_changes_nothing(tree, context, keys, message):
    file = write_result(tree / "result.json", {"prefill/128": [1]}, CONTEXT | context, **keys)
    assert message in python(tree / "bench/tables.py", "import", file, status=1).stderr
    python(tree / "bench/tables.py", "redraw")
    assert_unchanged(tree)


def test_runs_with_options_share_one_table(tree):
    contexts = (
        {"model": "35B-A3B:Q4_K_M", "settings": "max_memory_mib=11264"},
        {"model": "27B:Q4_K_M", "emulated": "sm_86", "settings": "activation_bits=8"},
    )
    runs = {"prefill/2048": [7000], "decode/1024": [3000], "batch/8": [1]}
    files = [write_result(tree / f"{i}.json", runs, CONTEXT | each) for i, each in enumerate(contexts)]
    python(tree / "bench/tables.py", "import", *files)

    page = (tree / "docs/performance.md").read_text()
    assert "| `27B:Q4_K_M --arch sm_86 --set activation_bits=8` | 7.00 |  |\n" in page
    assert "| `35B-A3B:Q4_K_M --max-memory 11264` | 7.00 | 3.00 |\n" in page


TUNE_REPORT = """\
whole model: tokens  context  sequences  default ms  tuned ms  speedup   MHz    W  weights
-------------------  -------  ---------  ----------  --------  -------  ----  ---  -------
                  1        0          1      0.5000    0.5010    1.00x  1860    -  16 bits
                  1     1024          8      0.8000    0.4000    2.00x  1965    -  16 bits
                 32        0          1      1.2000    0.9000    1.33x  1965    -  16 bits
                 32     2048          1      1.2000    0.6000    2.00x  1965    -  16 bits
               8192        0          1        2000      1900    1.05x  1605  691  16 bits
"""


def test_the_gains_are_those_that_tune_prints(tree):
    program = tree / "build/bin/deltatune"
    program.parent.mkdir(parents=True)
    program.write_text(f"""#!/bin/sh
case $1 in
  --version) echo 'deltatune 9.9.9 (0123456)' ;;
  devices) echo '[{{"name": "Made-up card", "driver": "580.1"}}]' ;;
  tune) echo '{TUNE_REPORT}' ;;
esac
""")
    program.chmod(0o755)
    python(tree / "bench/tables.py", "measure", "gains")

    page = (tree / "docs/performance.md").read_text()
    assert "| Tokens | 1 | 32 | 8192 |\n" in page
    assert "| `35B-A3B:Q4_K_M` | 0% | 25% | 5% |\n\nMade-up card, driver 580.1, commit 0123456." in page


def test_a_prepared_model_is_not_written_again(tree):
    write = "import sys\nopen(sys.argv[-1], 'w').close()\n"
    for script, end in {"checkpoint.py": "", "random_model.py": "", "random_gguf.py": "sys.exit(1)"}.items():
        (tree / "bench" / script).write_text(write + end)
    python(tree / "bench/tables.py", "prepare", tree / "models", status=1)
    assert not (tree / "models/27b.gguf").exists()

    (tree / "bench/random_gguf.py").write_text(write)
    (tree / "bench/checkpoint.py").unlink()
    python(tree / "bench/tables.py", "prepare", tree / "models")
    assert {each.name for each in (tree / "models").iterdir()} == {"checkpoint", "served", "27b.gguf"}
