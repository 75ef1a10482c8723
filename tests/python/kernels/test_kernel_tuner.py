"""What scripts for Kernel Tuner rely on."""

import itertools
import json
import logging
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from adding import ADD, ARGUMENTS, A, B, N, tune_add

from deltatune import BadInputError, load_kernel, run_kernel, tune_kernel
from deltatune._kernel_space import Space, rule_of

pytestmark = pytest.mark.filterwarnings("ignore:timings may be off")


def rejected(rows):
    return [row["block_size_x"] for row in rows if "__error__" in row]


def test_verify_judges_what_each_candidate_left():
    def verify(answer, result, atol=None):
        assert result[1:] == [None] * 3 and atol == 0.5
        return np.isclose(result[0].sum(), answer[0], atol=atol)

    options = {"answer": [(A + B).sum(), None, None, None], "atol": 0.5, "cache": "runs"}
    assert rejected(tune_add((96, 32, 256), verify=verify, **options)[0]) == [96]
    assert rejected(
        tune_add((96, 32, 256), verify=lambda _, result: result[0][0] > A[0] + B[0], **options)[0]
    ) == [32, 256]


def test_run_kernel_gives_each_argument_as_the_kernel_left_it():
    arguments = [np.zeros((10, 100), np.float32, "F"), *ARGUMENTS[1:]]
    c, a, _, n = run_kernel("add", ADD, N, arguments, {"block_size_x": 64})
    np.testing.assert_array_equal(c.ravel("F"), A + B)
    np.testing.assert_array_equal(a, A)
    assert n == N and not arguments[0].any()
    with pytest.raises(BadInputError, match="past the end of argument 0"):
        run_kernel("add", ADD, N, [A[:-1], *ARGUMENTS[1:]], {"block_size_x": 64})


def test_defines_take_the_place_of_the_knobs():
    source = """#ifndef width
    __global__ void fill(int* y) { y[0] = TEXT; y[1] = CALLED; y[2] = PLAIN; }
    #endif"""
    defines = {"TEXT": "width * 2", "CALLED": lambda p: p["width"] + 1, "PLAIN": 7}
    (y,) = run_kernel("fill", source, 1, [np.zeros(3, np.int32)], {"width": 4}, defines=defines)
    assert list(y) == [8, 5, 7]


def test_log_writes_a_file_and_parallel_is_taken(tmp_path):
    tune_add((32, 96), log=logging.DEBUG, parallel=True, quiet=True)
    (log,) = tmp_path.glob("add*.log")
    assert "INFO block_size_x=32, time=" in log.read_text()
    assert "WARNING block_size_x=96: rejected" in log.read_text()


def test_a_seed_settles_the_search():
    def tried(profile, seed):
        options = {"strategy": "random_sample", "strategy_options": {"max_fevals": 3}, "profile": profile}
        return [row["block_size_x"] for row in tune_add(range(128, 1024), seed=seed, **options)[0]]

    assert tried("a.json", 1) == tried("b.json", 1) != tried("c.json", 2)


def test_a_metric_can_be_the_objective():
    metrics = {"GB/s": "-abs(block_size_x - 64)"}
    _, env = tune_add((32, 64, 256), metrics=metrics, objective="GB/s")
    assert env["best_config"]["block_size_x"] == load_kernel("add", N).config["block_size_x"] == 64
    _, env = tune_add((32, 64, 256), metrics=metrics, objective="GB/s", objective_higher_is_better=False)
    assert env["best_config"]["block_size_x"] == 256

    tune_add((32,))
    assert load_kernel("add", N).config["block_size_x"] == 32
    assert load_kernel("add", N, objective="GB/s").config["block_size_x"] == 256


def test_rows_have_what_store_output_file_reads(monkeypatch):
    failure = type("RuntimeFailedConfig", (str,), {"__str__": lambda _: "RuntimeFailedConfig"})
    monkeypatch.setitem(sys.modules, "kernel_tuner.util", SimpleNamespace(RuntimeFailedConfig=failure))
    (good, wrong), env = tune_add((32, 96))
    for name in ("compile_time", "verification_time", "benchmark_time", "strategy_time", "framework_time"):
        assert good[name] > 0 and wrong[name] >= 0
        assert env[f"total_{name}"] == good[name] + wrong[name]
    assert good["timestamp"] <= wrong["timestamp"]
    assert isinstance(wrong["__error__"], failure) and str(wrong["__error__"]).startswith("wrong: ")


@pytest.mark.parametrize("rows", ["", '\n"7": {"time": 1.0},', '\n"7": {"time": 1.0},\n"8": {"ti'])
def test_a_cache_that_a_stopped_run_left_open_keeps_its_whole_rows(tmp_path, card, rows):
    (tmp_path / "runs.json").write_text(f'{{\n"device_name": "{card}",\n"cache": {{{rows}')
    (tmp_path / "runs.json").chmod(0o600)
    tune_add((32,), cache="runs")
    assert set(json.loads((tmp_path / "runs.json").read_text())["cache"]) == ({"7", "32"} if rows else {"32"})
    assert (tmp_path / "runs.json").stat().st_mode & 0o777 == 0o600


def test_a_space_is_filtered_as_a_plain_loop_would():
    knobs = {"a": list(range(40)), "one": [1], "b": list(range(30)), "c": list(range(20))}
    restrictions = [
        "a > 30",
        "a % b == 0",
        lambda c, a: 1 / (a - 30) and c != a - 30,
        lambda p: p["c"] % 2,
        lambda w, x, y, z: w + x + y > z,
    ]
    space = Space("k", knobs, [rule_of(each, list(knobs), {}) for each in restrictions])
    expected = [
        number
        for number, (a, one, b, c) in enumerate(itertools.product(*knobs.values()))
        if a > 30 and b and a % b == 0 and c != a - 30 and c % 2 and a + one + b > c
    ]
    assert list(space.valid(10**6)) == expected
    assert list(space.valid(1)) == expected[:1]
    with pytest.raises(BadInputError, match="over 1000000000 combinations"):
        tune_kernel("add", ADD, N, ARGUMENTS, {f"k{i}": range(10) for i in range(12)}, restrictions="k0 > 0")
