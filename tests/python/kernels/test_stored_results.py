"""Nothing stored outlives what it was judged on."""

import json
from pathlib import Path

import numpy as np
import pytest
from adding import ADD, A, N, tune_add

from deltatune import BadInputError, load_kernel, tune_kernel

pytestmark = pytest.mark.filterwarnings("ignore:timings may be off")

FILL = "__global__ void fill(float* y) { y[threadIdx.x] = v; }"
KNOBS = {"block_size_x": [8], "v": [1, 2]}


def tune_fill(right, source=FILL, knobs=KNOBS, **options):
    answer = [np.full(8, right, np.float32)]
    return tune_kernel("fill", source, 8, [np.zeros(8, np.float32)], knobs, answer=answer, **options)[1]


def edit_profile(path, **fields):
    profile = json.loads(Path(path).read_text())
    profile["kernels"][0] |= fields
    Path(path).write_text(json.dumps(profile))


def test_a_cache_does_not_outlive_its_answer(tmp_path):
    assert tune_fill(1, cache="runs")["best_config"]["v"] == 1
    lines = (tmp_path / "runs.json.journal").read_text().count("\n")
    assert tune_fill(2, knobs=KNOBS | {"v": [2, 3]}, cache="runs")["best_config"]["v"] == 2
    assert set(json.loads((tmp_path / "runs.json").read_text())["cache"]) == {"8,2", "8,3"}
    assert (tmp_path / "runs.json.journal").read_text().count("\n") <= lines + 1, "old reports are dropped"
    assert load_kernel("fill", 8).config["v"] == 2


def test_a_failed_tune_withdraws_the_winner_that_it_found_wrong_and_its_times(tmp_path):
    tune_fill(1, times="times.json")
    with pytest.raises(BadInputError, match="wrong answer"):
        tune_fill(3, times="times.json")
    assert json.loads((tmp_path / "times.json").read_text())["benchmarks"] == []
    with pytest.raises(BadInputError, match="later found wrong"):
        load_kernel("fill", 8)
    with pytest.raises(BadInputError, match="default was rejected"):
        load_kernel("fill", 8, kernel_source=FILL, tune_params=KNOBS, profile="none")
    tune_fill(1)
    assert load_kernel("fill", 8).tuned

    with pytest.raises(BadInputError, match="wrong answer"):
        tune_fill(3, profile="new.json")
    assert not list(tmp_path.glob("new.json*"))


def test_a_wrong_default_runs_on_no_other_card_and_at_no_other_size():
    edit_profile(tune_fill(2)["profile"], card="Another card", sm=50)
    for size in (8, 16):
        with pytest.raises(BadInputError, match="default was rejected"):
            load_kernel("fill", size, kernel_source=FILL, tune_params=KNOBS)


@pytest.mark.filterwarnings("ignore:.*differing from the default")
def test_a_tune_without_an_answer_cannot_crown_what_an_answer_ruled_out():
    tune_fill(2)
    with pytest.warns(RuntimeWarning, match="did not meet the answer of an earlier tune"):
        _, env = tune_kernel("fill", FILL, 8, [np.zeros(8, np.float32)], KNOBS)
    assert env["best_config"]["v"] == 2
    assert tune_kernel("fill", FILL, 8, [np.zeros(8, "f")], KNOBS, answer=[None])[1]["best_config"]["v"] == 2
    assert tune_fill(1)["best_config"]["v"] == load_kernel("fill", 8).config["v"] == 1


def test_a_shorter_search_keeps_a_better_winner(card, capsys):
    if card != "Fake card":
        pytest.skip("it needs times that are known")
    tune_add((32, 64, 512, 128))
    tune_add((32, 64, 512, 128), strategy="random_sample", strategy_options={"max_fevals": 1})
    assert load_kernel("add", N).config == {"block_size_x": 512}

    assert tune_add((32, 64))[1]["best_config"]["block_size_x"] == 64
    assert "stays: block_size_x=512" in capsys.readouterr().out
    assert load_kernel("add", N).config == {"block_size_x": 512}
    described = load_kernel("add", N, kernel_source=ADD, tune_params={"block_size_x": [32, 64]})
    assert (described.match, described.config) == ("exact", {"block_size_x": 64})
    tune_add((1024,))
    assert load_kernel("add", N).config == {"block_size_x": 1024}


def test_a_header_that_only_a_knob_names_is_part_of_the_winner(tmp_path):
    source = """#define TEXT(x) #x
    #define FILE(n) TEXT(parts/value_##n.cuh)
    #define OF(n) FILE(n)
    #include OF(which)
    """
    options = {"source": source + FILL, "knobs": {"block_size_x": [8], "which": [1, 2]}, "cache": "runs"}
    (tmp_path / "parts").mkdir()
    for name in ("value_1", "value_2", "notes"):
        (tmp_path / f"parts/{name}.cuh").write_text(f"#define v {name[-1]} // {name}\n")
    profile = Path(tune_fill(2, **options)["profile"])
    assert "value_2" in profile.read_text() and "notes" not in profile.read_text()

    (tmp_path / "parts/value_2.cuh").write_text("#define v 3\n")
    with pytest.warns(RuntimeWarning, match="has changed"), pytest.raises(BadInputError, match="rejected"):
        load_kernel("fill", 8, kernel_source=options["source"], tune_params=options["knobs"])
    assert load_kernel("fill", 8).config["which"] == 2
    with pytest.raises(BadInputError, match="wrong answer"):
        tune_fill(2, **options)


@pytest.mark.parametrize(
    "outputs",
    [
        {"t4_log": "one.cuh"},
        {"cache": "same", "times": "same.json"},
        {"cache": "same", "profile": "same.json"},
    ],
)
def test_outputs_spare_the_headers_and_each_other(tmp_path, outputs):
    (tmp_path / "one.cuh").write_text("// one\n")
    with pytest.raises(BadInputError, match="a name of its own"):
        tune_fill(1, '#include "one.cuh"\n' + FILL, **outputs)
    assert (tmp_path / "one.cuh").read_text() == "// one\n"


@pytest.mark.parametrize("flush_l2", [False, True])
def test_no_timed_launch_meets_its_own_output(flush_l2):
    source = "__global__ void once(float* y) { if (y[threadIdx.x] < 0) __trap(); y[threadIdx.x] = -1; }"
    rows, _ = tune_kernel(
        "once", source, 32, [A[:32]], {"block_size_x": [32]}, flush_l2=flush_l2, times="t.json"
    )
    assert len(rows[0]["times"]) == 7


@pytest.mark.filterwarnings("ignore:.*differing from the default")
@pytest.mark.parametrize("sentinel", ["-1e30f", "-1e4f", "threadIdx.x < 9 ? 3e38f : -1e9f"])
def test_sentinels_do_not_widen_the_tolerance(sentinel):
    source = f"""__global__ void mask(float* y) {{
      y[threadIdx.x] = threadIdx.x % 8 ? {sentinel} : threadIdx.x ? 9 : v;
    }}"""
    rows, _ = tune_kernel(
        "mask", source, 64, [np.zeros(64, "f")], {"block_size_x": [64], "v": [0, 1e-4, 0.01]}
    )
    assert ["__error__" in row for row in rows] == [False, False, True]
