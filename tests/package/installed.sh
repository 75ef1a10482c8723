#!/usr/bin/env bash
# The CPack archive, which is an installation, works from wherever it is unpacked.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

cpack --config "$build/CPackConfig.cmake" -B "$scratch"
prefix=$scratch/prefix
mkdir "$prefix"
tar -xzf "$scratch"/deltatune-*.tar.gz -C "$prefix" --strip-components=1
libraries=$(dirname "$(find "$prefix" -name libdeltatune.so)")
examples=$prefix/share/doc/deltatune/examples
cd "$scratch"

if grep -rF -e "$sources" -e "$build" "$libraries"/{cmake,pkgconfig} ||
  readelf --dynamic "$prefix/bin/deltatune" "$libraries/libdeltatune.so" | grep -F -e "$sources" -e "$build"; then
  fail "the package points into the checkout"
fi

"$prefix/bin/tune" --version
output=$("$prefix/bin/deltatune" run --model "$model" --device cpu --prompt "$prompt" --generate 12)
[[ $output == "$continuation" ]] || fail "the installed command gave '$output'"

cmake -S "$examples" -B app -DCMAKE_PREFIX_PATH="$prefix"
cmake --build app
expect_continuation app/example_cpp
expect_continuation app/example_c

read -ra flags <<<"${CFLAGS:-} $(PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --cflags --libs deltatune)"
"${CC:-cc}" -std=c99 -Wall -Wextra -pedantic -Werror "$examples/generate.c" "${flags[@]}" -o with_pkg_config
expect_continuation env LD_LIBRARY_PATH="$libraries" ./with_pkg_config
