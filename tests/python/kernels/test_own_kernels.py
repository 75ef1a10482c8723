import json
import math
import re
import time

import numpy as np
import pytest
from adding import ADD, ANSWER, ARGUMENTS, A, B, FakeCardArray, N, tune_add
from support import ROOT, ctrl_c_after

from deltatune import BadInputError, compile_kernel, load_kernel, tune_kernel

pytestmark = pytest.mark.filterwarnings("ignore:timings may be off")


def test_the_page_goes_from_a_file_to_a_tuned_launch(tmp_path, card, capsys):
    kernel, tuning, app = re.findall(
        r"```(?:cuda|python)\n(.*?)```", (ROOT / "docs/kernels.md").read_text(), re.S
    )
    (tmp_path / "saxpy.cu").write_text(kernel)
    exec(tuning, {})
    if card == "Fake card":
        app = app.replace("import torch", "").replace('torch.ones(2, 100_000, device="cuda")', "ones")
    else:
        pytest.importorskip("torch")
    exec(app, {"ones": np.ones((2, 100_000), np.float32).view(FakeCardArray)})
    assert re.search(r"^True \{'block_size_x': \d+, 'per_thread': \d\} 3.0$", capsys.readouterr().out, re.M)


def test_results_are_as_kernel_tuner_gives_them(card, capsys):
    metrics = {"GB/s": lambda p: 12 * N / p["time"] / 1e6, "twice": "2 * time"}
    results, env = tune_add(np.array([256, 96, 32, 2048]), metrics=metrics, iterations=5, lang="cupy")
    assert [row["block_size_x"] for row in results] == [256, 96, 32]
    good, wrong, _ = results
    assert len(good["times"]) == 5
    assert good["time"] == pytest.approx(np.mean(good["times"]))
    assert good["twice"] == 2 * good["time"]
    assert wrong["__error__"].startswith("wrong: value 0 of argument 0") and wrong["time"] == math.inf
    assert env["device_name"] == card
    assert env["best_config"] in (results[0], results[2])
    printed = capsys.readouterr().out
    assert "block_size_x=32, time=" in printed and "=96" not in printed

    tune_add((32, 96), quiet=True, verbose=True)
    assert capsys.readouterr().out.startswith("block_size_x=96: rejected as wrong")


def test_launches_and_macros_are_as_kernel_tuner_makes_them():
    source = """
    __constant__ int offset[2];
    template <class T> __global__ void shape(T* out) {
      const bool as_defined = gridDim.x == grid_size_x && blockDim.y == ROWS && kernel_tuner;
      const unsigned facts[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, EXTRA, as_defined};
      #pragma unroll loop_unroll_factor_i
      for (int i = 0; i < 7; ++i) out[i] = facts[i] + offset[1];
    }"""
    results, _ = tune_kernel(
        "shape<TYPE>",
        source,
        (1000, "ROWS * 5", 3),
        [np.zeros(7, np.int32)],
        {"COLUMNS": [32, 64], "ROWS": [2, 3], "TYPE": ["int"], "loop_unroll_factor_i": [0, 7]},
        ["COLUMNS / 2", "ROWS"],
        None,
        [],
        ["COLUMNS == 32", lambda ROWS, COLUMNS: ROWS * COLUMNS != 96, lambda p: p["TYPE"] == "int"],
        [np.array([32, 5, 3, 32, 2, 9, 1]) + 100],
        block_size_names=["COLUMNS", "ROWS"],
        cmem_args={"offset": np.array([0, 100], np.int32)},
        smem_args={"size": lambda p: 4 * p["COLUMNS"]},
        compiler_options=["-O3", "-DEXTRA=9"],
    )
    assert [row.get("__error__") for row in results] == [None, None]


def test_a_function_can_give_the_source():
    def source(params):
        return ADD.replace("96", str(params["block_size_x"])) if params["block_size_x"] == 64 else ADD

    results, _ = tune_kernel("add", source, N, ARGUMENTS, {"block_size_x": [32, 64]}, answer=ANSWER)
    assert ["__error__" in row for row in results] == [False, True]


def test_without_an_answer_the_default_gives_it_unless_all_are_none():
    with pytest.warns(RuntimeWarning, match="differing from the default's output"):
        results, _ = tune_add((32, 96), answer=None)
    assert "__error__" in results[1]
    for options in ({"answer": [None] * 4}, {"atol": 1.5}):
        assert "__error__" not in tune_add((32, 96), **options)[0][1]


def test_any_strategy_searches_within_max_fevals():
    results, env = tune_add(range(32, 1025, 32), strategy="pso", strategy_options={"max_fevals": 5})
    assert (len(results), env["candidates"]) == (5, 32)


def test_a_cache_is_replayed_and_keeps_what_it_had(tmp_path, card):
    theirs = {"device_name": card, "kernel_name": "add", "problem_size": N, "cache": {"7": {"time": 1.0}}}
    (tmp_path / "runs.json").write_text(json.dumps(theirs))
    first, _ = tune_add(cache="runs")
    assert set(json.loads((tmp_path / "runs.json").read_text())["cache"]) == {"7", "32", "256"}
    assert tune_add(cache="runs.json")[0] == first
    with pytest.raises(BadInputError, match="wrong answer"):
        tune_add(arguments=[A, A, A, np.int32(N)], cache="runs.json")

    for text in ("my notes", json.dumps(theirs | {"kernel_name": "other"})):
        (tmp_path / "taken.json").write_text(text)
        with pytest.raises(BadInputError, match=r"taken\.json"):
            tune_add(cache="taken")
        assert (tmp_path / "taken.json").read_text() == text


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"observers": []}, TypeError, "no argument 'observers'"),
        ({"strategy_options": {"popsize": 3}}, BadInputError, "popsize"),
        ({"lang": "OpenCL"}, BadInputError, "only CUDA"),
        ({"restrictions": ["block_size_x > 256"]}, BadInputError, "the space is empty"),
        ({"restrictions": ["block_size > 1"]}, BadInputError, "uses block_size, which is none of"),
        ({"restrictions": lambda p: p["tile"]}, KeyError, "tile"),
        ({"sizes": []}, BadInputError, "the space is empty"),
        ({"arguments": [*ARGUMENTS[:3], N]}, TypeError, r"arguments\[3\] must be"),
        ({"arguments": ARGUMENTS[:3], "answer": None}, BadInputError, "takes 4 arguments, and was given 3"),
        ({"arguments": [A, A, B.astype(int), np.int32(N)]}, BadInputError, "given an array of int64"),
        ({"restrictions": lambda x, y: True}, BadInputError, "take all 1 by position"),
        ({"objective": "GB/s"}, BadInputError, "the name of one of metrics"),
        ({"objective": "x", "metrics": {"x": "1"}}, BadInputError, "needs objective_higher_is_better"),
        ({"defines": {"a b": 1}}, BadInputError, "cannot be a macro's name"),
        ({"answer": [A]}, BadInputError, "1 entries for 4 arguments"),
        ({"answer": [A, None, None, None]}, BadInputError, "all 2 candidates .* give a wrong answer"),
        ({"compiler_options": ["-Dn=)"]}, BadInputError, "does not compile"),
    ],
)
def test_bad_input_gets_one_message(options, error, message):
    with pytest.raises(error, match=message):
        tune_add(**options)


def test_ctrl_c_stops_a_tune():
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.5):
        tune_add(range(1, 1025), metrics={"slow": lambda _: time.sleep(0.1)})
    with pytest.raises(BadInputError, match="has not been tuned"):
        load_kernel("add", N)


def test_an_app_gets_the_default_until_there_is_a_winner(on_card):
    described = {"kernel_source": ADD, "tune_params": {"block_size_x": [32, 256]}}
    add = load_kernel("add", N, **described)
    assert (add.tuned, add.config) == (False, {"block_size_x": 32})

    c, a, b = on_card(A), on_card(A), on_card(B)
    _, env = tune_add(arguments=[c, a, b, np.int32(N)])
    add = load_kernel("add", N, **described)
    assert (add.match, add.config["block_size_x"]) == ("exact", env["best_config"]["block_size_x"])
    add(c, a, b, N)
    np.testing.assert_array_equal(c.get(), A + B)

    with pytest.raises(TypeError, match="argument 1 must be an array on the GPU, not ndarray"):
        add(c, A, b, N)
    with pytest.raises(BadInputError, match="argument 0 has gaps"):
        add(c[::2], a, b, N)
    with pytest.raises(BadInputError, match=r"array of float32 as argument 2 .* given an array of float64"):
        add(c, a, on_card(B.astype(np.float64)), N)
    with pytest.raises(BadInputError, match="does not fit in 4 bytes"):
        add(c, a, b, 2**32)
    with pytest.raises(BadInputError, match="takes an integer of 4 bytes"):
        add(c, a, b, np.float32(N))


def test_tensors_of_bfloat16_are_tuned_and_launched_in_the_apps_graph(card):
    if card == "Fake card":
        pytest.skip("PyTorch needs a real card")
    torch = pytest.importorskip("torch")
    source = "#include <cuda_bf16.h>\n" + ADD.replace("float", "__nv_bfloat16").replace(
        " + (block_size_x == 96)", ""
    )
    c, a, b = torch.rand(3, N, device="cuda", dtype=torch.bfloat16)
    tune_kernel(
        "add", source, N, [c, a, b, np.int32(N)], {"block_size_x": [64]}, answer=[a + b, None, None, None]
    )
    add, graph = load_kernel("add", N), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        add(c, a, b, N)
    assert not torch.equal(c, a + b)
    graph.replay()
    assert torch.equal(c, a + b)


def test_a_kernel_is_compiled_for_ten_generations():
    rows = compile_kernel(
        "add", N, kernel_source=ADD, tune_params={"block_size_x": [32]}, smem_args={"size": 64}
    )
    assert [row.sm for row in rows] == [60, 61, 70, 75, 80, 86, 89, 90, 100, 120]
    assert (rows[7].config, rows[7].shared_bytes, rows[7].problem) == ({"block_size_x": 32}, 64, "")
