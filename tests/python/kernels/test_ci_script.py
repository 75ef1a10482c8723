"""A tuning script of the user's own goes through ci/gpu and ci/gate, on a GPU or on the fake card."""

import json
import sys
from pathlib import Path

import pytest
from support import ROOT, run

import deltatune

PREBUILT = Path(deltatune.__file__).parents[2]


@pytest.fixture(autouse=True)
def _card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHON", sys.executable)
    monkeypatch.delenv("PYTHONPATH")
    if not json.loads(run(PREBUILT / "bin/deltatune", "devices", "--json").stdout):
        pytest.skip("no GPU")


def gpu_job(script, **options):
    arguments = ["--prebuilt", PREBUILT, "--model", "none", "--script", script, "--out", "results/card"]
    return run(ROOT / "ci/gpu", *arguments, **options)


def test_the_example_is_judged():
    gpu_job(ROOT / "examples/tune_in_ci.py")
    assert {"kernels.json", "report.html", "saxpy.json"} <= {
        file.name for file in Path("results/card").iterdir()
    }
    gate = [ROOT / "ci/gate", "--prebuilt", PREBUILT, "results", "baselines", "reports"]
    run(*gate)

    times = Path("results/card/kernels.json")
    slower = json.loads(times.read_text())
    for row in slower["benchmarks"]:
        row["real_time"] *= 100
    times.write_text(json.dumps(slower))
    assert "kernel/saxpy/" in run(*gate, status=1).stdout.split("Slower in")[1]


@pytest.mark.parametrize(
    ("code", "status"), [("open(sys.argv[1] + '/kernels.json', 'w'); sys.exit(7)", 7), ("", 2)]
)
def test_a_failed_script_leaves_no_result(code, status):
    Path("results/card").mkdir(parents=True)
    Path("results/card/kernels.json").write_text("of the last job")
    Path("tune.py").write_text("import sys\n" + code)
    assert "tune.py" in gpu_job("tune.py", status=status).stderr.splitlines()[-1]
    assert not list(Path("results/card").iterdir())
