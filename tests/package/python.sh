#!/usr/bin/env bash
# The Python example runs.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

command -v python3 >/dev/null || skip "there is no python3"
[[ ${CXXFLAGS:-} != *-fsanitize=* ]] || skip "a sanitized library cannot be loaded into python3"
expect_continuation python3 "$sources/examples/generate.py" --library "$build/lib/libdeltatune.so"
