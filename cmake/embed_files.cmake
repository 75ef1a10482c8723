# Run by deltatune_embed at build time: writes ${stem}.cpp from the paths in ${stem}.list.
cmake_minimum_required(VERSION 3.25)

file(READ ${stem}.list paths)
string(STRIP "${paths}" paths)
list(LENGTH paths count)
set(entries "")
foreach(path IN LISTS paths)
  file(READ ${root}/${path} text)
  string(APPEND entries "{\"${path}\"sv, R\"embedded(${text})embedded\"sv},\n")
endforeach()

file(
  WRITE ${stem}.cpp
  "#include <array>

#include \"runtime/support/embedded.hpp\"

namespace deltatune {

EmbeddedFiles ${function}() {
  using namespace std::string_view_literals;
  static constexpr std::array<EmbeddedFile, ${count}> files{{
${entries}}};
  return files;
}

}  // namespace deltatune
")
