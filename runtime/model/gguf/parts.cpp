#include "runtime/model/gguf/parts.hpp"

#include <fnmatch.h>

#include "runtime/model/folder.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

constexpr int max_parts = 1024;

Gguf open_part(const fs::path& path) {
  const MappedFile file(path);
  Gguf part = parse_gguf(file.bytes(), path.string());
  part.files.push_back(file);
  return part;
}

/// A part's number, counted from one, and how many there are. A file that was merged again counts 0 parts.
std::pair<int, int> place_of(const Gguf& part) {
  const ConfigFields fields = part.fields();
  return {fields.whole("split.no", 0, max_parts, 0) + 1,
          std::max(fields.whole("split.count", 0, max_parts, 1), 1)};
}

}  // namespace

std::optional<PartName> PartName::parse(const std::string& name) {
  constexpr const char* pattern = "*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9].gguf";
  if (fnmatch(pattern, name.c_str(), FNM_CASEFOLD) != 0) return std::nullopt;
  const std::size_t number = name.size() - std::string_view("00002-of-00003.gguf").size();
  return PartName{name.substr(0, number), name.substr(number + 5)};
}

std::string PartName::of_number(int number) const { return fmt::format("{}{:05}{}", before, number, after); }
int PartName::count() const { return std::stoi(after.substr(std::string_view("-of-").size())); }

Gguf open_gguf(const fs::path& path) {
  Gguf whole = open_part(path);
  const auto [first, count] = place_of(whole);
  if (count == 1) return whole;

  const auto name = PartName::parse(path.filename());
  if (!name) {
    throw bad_input(
        "{} is part {} of {}; name the parts NAME-00001-of-{:05}.gguf and so on, and give the first",
        whole.origin, first, count, count);
  }
  if (first != 1)
    throw bad_input("{} is part {} of {}; give the first, {}", whole.origin, first, count,
                    name->of_number(1));

  const Folder folder(path.parent_path());
  for (int number = 2; number <= count; ++number) {
    const auto found = folder.find(name->of_number(number));
    if (!found) {
      throw bad_input("{}: part {} of {} is missing; download {} into the same folder", whole.origin, number,
                      count, name->of_number(number));
    }
    Gguf part = open_part(*found);
    whole.tensors.merge(part.tensors);  // Leaves behind those that it already has.
    if (place_of(part) != std::pair(number, count) || !part.tensors.empty()) {
      throw bad_input("{} is not part {} of {}; fetch it again", part.origin, number, whole.origin);
    }
    whole.files.push_back(part.files.front());
  }
  return whole;
}

}  // namespace deltatune
