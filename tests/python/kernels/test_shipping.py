"""Winners at other sizes, and on other machines."""

import json
import shutil

import numpy as np
import pytest
from adding import ADD, ANSWER, ARGUMENTS, N, tune_add
from support import BUILD, ROOT, run

from deltatune import BadInputError, UnavailableError, load_kernel, tune_kernel

pytestmark = pytest.mark.filterwarnings("ignore:timings may be off")

DELTATUNE = BUILD / "bin/deltatune"
GEMM = """
#include "parts/dot.cuh"
__global__ void gemm(float* c, const float* a, const float* b, int M, int N, int K) {
  const int column = blockIdx.x * block_size_x + threadIdx.x, row = blockIdx.y;
  if (column < N) c[row * N + column] = dot(a + row * K, b + column, N, K);
}"""
DOT = """#pragma once
#include "../one.cuh"
__device__ inline float dot(const float* a, const float* b, int stride, int count) {
  float sum = 0;
  for (int k = 0; k < count; k += depth) for (int i = k; i < k + depth; i += ONE) sum += a[i] * b[i * stride];
  return sum;
}"""


def gemm_arguments(M, N, K):
    a, b = (np.random.default_rng(1).integers(0, 9, shape).astype(np.float32) for shape in ((M, K), (K, N)))
    return [np.zeros((M, N), np.float32), a, b, *np.int32([M, N, K])]


def adds_up(add, on_card, n, **options):
    c, a = on_card(np.zeros(n, np.float32)), on_card(np.ones(n, np.float32))
    add(c, a, a, n, **options)
    return (c.get() == 2).all()


def test_a_gemm_tuned_at_three_sizes_runs_at_others_from_a_bundle(tmp_path, monkeypatch, on_card):
    (tmp_path / "tree/parts").mkdir(parents=True)
    for name, text in {"gemm.cu": GEMM, "parts/dot.cuh": DOT, "one.cuh": "#define ONE 1\n"}.items():
        (tmp_path / "tree" / name).write_text(text)
    rows, env = tune_kernel(
        "gemm",
        "tree/gemm.cu",
        ("N", "M"),
        gemm_arguments,
        {"block_size_x": [32, 128], "depth": [1, 4]},
        restrictions=["K % depth == 0", "block_size_x <= N"],
        answer=lambda c, a, b, *sizes: [a @ b, None, None, None, None, None],
        sizes=[{"M": n, "N": n, "K": n} for n in (32, 128)] + [{"K": 6, "N": 512, "M": 4}],
        metrics={"GB/s": "block_size_x * depth"},
        objective="GB/s",
        compiler_options=[f"-I{tmp_path}/tree"],
        profile="gemm.json",
        t4_log="log.json",
    )
    assert [row["N"] for row in rows] == [32] * 2 + [128] * 4 + [512] * 2
    assert [(best["block_size_x"], best["depth"]) for best in env["best_configs"]] == [
        (32, 4),
        (128, 4),
        (128, 1),
    ]
    assert (tmp_path / "log.4x512x6.json").exists()
    assert str(tmp_path) not in (tmp_path / "gemm.json").read_text()
    shutil.rmtree("tree")
    assert "3 entries current" in run(DELTATUNE, "profile", "check", "gemm.json").stdout
    run(DELTATUNE, "build", "--profile", "gemm.json", "--arch", env["compute_capability"], "--out", "bundle")

    monkeypatch.setenv("DELTATUNE_NVRTC", "absent.so")
    with pytest.raises(UnavailableError, match="NVRTC"):
        load_kernel("gemm", profile="gemm.json")
    gemm = load_kernel("gemm", bundle="bundle")
    for size, knobs in {(40, 50, 36): (32, 4), (90, 200, 100): (128, 4), (90, 200, 101): (128, 1)}.items():
        assert tuple(gemm.config_at(dict(zip("MNK", size, strict=True))).values()) == knobs
        c, a, b, *_ = gemm_arguments(*size)
        gemm(c := on_card(c), on_card(a), on_card(b), *size)
        np.testing.assert_array_equal(c.get(), a @ b)
    with pytest.raises(BadInputError, match="nothing that was tuned may run kernel gemm/8x8x8"):
        gemm(c, c, c, 8, 8, 8)


def test_an_unnamed_size_follows_the_argument_that_equalled_it(on_card):
    tune_add()
    for add in (load_kernel("add", N), load_kernel("add", 5), load_kernel("add")):
        assert add.tuned and all(adds_up(add, on_card, n) for n in (0, 7, N, 4 * N + 1))


def test_a_size_that_cannot_be_told_is_refused_and_never_half_done(on_card):
    described = {"kernel_source": ADD, "tune_params": {"block_size_x": [32]}}
    untuned = load_kernel("add", N, **described)
    tune_kernel("add", ADD, N // 4, ARGUMENTS, {"block_size_x": [32]}, grid_div_x=[8], answer=ANSWER)
    for add in (untuned, load_kernel("add", N // 4)):
        assert adds_up(add, on_card, N) and adds_up(add, on_card, 10)
        with pytest.raises(BadInputError, match="cannot tell whether its grid covers the 2000 of argument 3"):
            adds_up(add, on_card, 2 * N)
    assert adds_up(untuned, on_card, 2 * N, size=2 * N)
    assert adds_up(load_kernel("add", "n", sizes={"n": N}, **described), on_card, 2 * N)


def test_code_that_has_its_grid_built_in_serves_no_larger_size(on_card):
    source = ADD.replace("(block_size_x == 96)", "(gridDim.x != grid_size_x)")
    tune_kernel("add", source, N, ARGUMENTS, {"block_size_x": [32]}, answer=ANSWER)
    add = load_kernel("add", N)
    assert adds_up(add, on_card, 10)
    with pytest.raises(BadInputError, match="nothing that was tuned may run kernel add/2000"):
        adds_up(add, on_card, 2 * N)


def test_a_winner_that_is_wrong_at_one_size_serves_only_its_own():
    source = ADD.replace("(block_size_x == 96)", "(block_size_x == 256 && n < 1000)")
    for n in (N // 10, N):
        arguments, answer = [*(each[:n] for each in ARGUMENTS[:3]), np.int32(n)], [ANSWER[0][:n], *ANSWER[1:]]
        options = {"answer": answer, "metrics": {"GB/s": "block_size_x"}, "objective": "GB/s"}
        tune_kernel("add", source, n, arguments, {"block_size_x": [32, 256]}, **options)
    add = load_kernel("add")
    assert [add.config_at(n)["block_size_x"] for n in (N, N - 1)] == [256, 32]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_profile_opens_and_is_extended(tmp_path, on_card, version):
    shutil.copy(ROOT / f"tests/data/kernels/version-{version}.json", "stored.json")
    tune_add(profile="stored.json")
    assert "/home" not in (tmp_path / "stored.json").read_text()
    assert "2 entries current" in run(DELTATUNE, "profile", "check", "stored.json").stdout
    saxpy = load_kernel("saxpy", 100_000, profile="stored.json")
    assert saxpy.match == "default" or saxpy.config == {"block_size_x": 1024, "per_thread": 4}
    x, y = (on_card(np.ones(200_000, np.float32)) for _ in range(2))
    saxpy(y, x, 2.0, 100_000)
    assert y.get().sum() == 400_000
    if version == 1:
        with pytest.raises(BadInputError, match="cannot tell"):
            saxpy(y, x, 2.0, 200_000)


def test_profile_check_refuses_a_formula_that_cannot_be_read(tmp_path):
    tune_add(profile="p.json")
    profile = json.loads((tmp_path / "p.json").read_text())
    profile["kernels"][0]["winner"]["grid_formulas"][0] = "ceil(Q / 2)"
    (tmp_path / "p.json").write_text(json.dumps(profile))
    assert "Q is neither a size nor a knob" in run(DELTATUNE, "profile", "check", "p.json", status=2).stderr


def test_launches_can_be_clusters_or_cooperative(on_card):
    if int(tune_add((32,))[1]["compute_capability"]) >= 90:
        tune_add((32,), cluster=3)
        assert adds_up(load_kernel("add"), on_card, 2 * N + 1)
    tune_add((32,), cooperative=True)
    assert adds_up(load_kernel("add"), on_card, 2 * N)
    with pytest.raises(UnavailableError, match="cannot launch kernel add"):
        adds_up(load_kernel("add"), on_card, 1000 * N)
