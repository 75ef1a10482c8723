#!/usr/bin/env bash
# The shared library exports every function of the C header, the C++ API, the Python package's own, and nothing else.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

nm --dynamic --defined-only --demangle "$build/lib/libdeltatune.so" | cut -d' ' -f3- >"$scratch/exported"

grep -oE 'deltatune_[a-z_]+\(' "$sources/runtime/include/deltatune/deltatune.h" | tr -d '(' | sort >"$scratch/declared"
grep '^deltatune_' "$scratch/exported" | grep -v '^deltatune_python_' | sort | diff "$scratch/declared" -

if grep -vE '^deltatune_|^deltatune::(ChatHandle::|Conversation::|Model::|RequestHandle::|Scheduler::|Sequence::|Error::|custom::(Config::|LoadedKernel::|compile\(|run_once\[|tune\()|saved_length\()| for deltatune::Error$' "$scratch/exported"; then
  fail "the symbols above are not part of the API"
fi
