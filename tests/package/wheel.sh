#!/usr/bin/env bash
# The wheel that ci/wheel left in build/dist works in a fresh environment, with NVRTC and cuBLAS from NVIDIA's wheels.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

wheel=$(echo "$build"/dist/deltatune-*.whl)
python3 -m venv "$scratch/venv"
cd "$scratch"
PATH=$scratch/venv/bin:$PATH:$sources/.deps/python/bin
unset PYTHONPATH DELTATUNE_NVRTC DELTATUNE_CUDA_PATH
site=$(python -c "import sysconfig; print(sysconfig.get_path('platlib'))")

pip_install() { pip install --quiet --disable-pip-version-check "$@"; }
gpu_libraries() { python "$sources/tests/package/gpu_libraries.py" "$model" "$@"; }

# expect TEXT PIECE...
expect() {
  local piece
  for piece in "${@:2}"; do [[ $1 == *"$piece"* ]] || fail "there is no '$piece' in: $1"; done
}

pip_install "$wheel"
[[ -f $site/deltatune/py.typed ]] || fail "the wheel has no py.typed"
expect "$(deltatune run --model "$model" --device cpu --prompt "$prompt" --generate 12)" "$continuation"
expect "$(python "$sources/examples/serve.py" "$model" cpu)" "$prompt${continuation%%$'\n'*}"
if ldd "$site"/deltatune/native/* | grep '=>' | grep -vE "$site|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so"; then
  fail "the wheel lacks the libraries above"
fi

# Beside the NVRTC that PyTorch 2.8 pins, by the route of docs/python.md.
export LD_LIBRARY_PATH=$build/tests/cuda/fake
pip_install nvidia-cuda-nvrtc-cu12==12.8.93
pip_install --target nvrtc 'nvidia-cuda-nvrtc-cu12==12.9.*'
export DELTATUNE_CUDA_PATH=$scratch/nvrtc/nvidia/cuda_nvrtc/lib
expect "$(deltatune devices --json)" '"nvrtc": "12.9"'
for order in before after; do
  expect "$(gpu_libraries $order)" compiled "torch has NVRTC 12.8" "$DELTATUNE_CUDA_PATH/libnvrtc.so.12"
done
unset DELTATUNE_CUDA_PATH

# The extras. This fake driver brings no fake cuBLAS along, so the real one is loaded, though it cannot start.
mkdir driver
patchelf --set-soname libcuda.so.1 --output driver/libcuda.so.1 "$LD_LIBRARY_PATH/libcublasLt.so.12"
export LD_LIBRARY_PATH=$scratch/driver
pip_install "${wheel}[cu12]"
expect "$(gpu_libraries)" "$site"/nvidia/{cuda_nvrtc/lib/libnvrtc,cublas/lib/libcublas{,Lt}}.so.12
pip_install "${wheel}[cu13]"
expect "$(gpu_libraries)" "$site"/nvidia/cu13/lib/lib{nvrtc,cublas,cublasLt}.so.13
echo "The wheel works."
