#include "runtime/jit/binary.hpp"

#include <elf.h>

#include <array>
#include <charconv>
#include <cstring>
#include <string_view>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/hash.hpp"

namespace deltatune {
namespace {

// A file ends with two fields of hex digits: the size of the code, and the hash of all before the hash.
constexpr std::size_t field_size = 16;
constexpr std::size_t max_binary_bytes = 256 << 20;
constexpr std::string_view entry_mark = "\nEntry point: ";

// The report has lines for the kernel and for each function that was not inlined.
int sum_of_numbers_before(std::string_view log, std::string_view unit) {
  int sum = 0;
  for (std::size_t end = log.find(unit, 1); end != std::string_view::npos; end = log.find(unit, end + 1)) {
    int number = 0;
    std::from_chars(&log[log.find_last_not_of("0123456789", end - 1) + 1], &log[end], number);
    sum += number;
  }
  return sum;
}

/// Zeros for what lies outside the bytes.
template <class Field>
Field field_at(std::string_view bytes, std::size_t offset) {
  Field field{};
  if (offset <= bytes.size() && sizeof field <= bytes.size() - offset)
    std::memcpy(&field, &bytes[offset], sizeof field);
  return field;
}

std::string_view elf_section(std::string_view elf, const std::string& name) {
  const auto file = field_at<Elf64_Ehdr>(elf, 0);
  const auto header = [&](std::size_t i) {
    return field_at<Elf64_Shdr>(elf, file.e_shoff + i * file.e_shentsize);
  };
  const auto from = [&](std::size_t offset) { return elf.substr(std::min(offset, elf.size())); };
  for (std::size_t i = 0; i < file.e_shnum; ++i) {
    if (from(header(file.e_shstrndx).sh_offset + header(i).sh_name).starts_with(name + '\0'))
      return from(header(i).sh_offset).substr(0, header(i).sh_size);
  }
  return {};
}

}  // namespace

int Binary::registers() const { return sum_of_numbers_before(log, " registers"); }
int Binary::spill_bytes() const { return sum_of_numbers_before(log, " bytes spill stores"); }
int Binary::stack_bytes() const { return sum_of_numbers_before(log, " bytes stack frame"); }
int Binary::static_shared_bytes() const { return sum_of_numbers_before(log, " bytes smem"); }

std::optional<int> Binary::most_threads() const {
  // The kernel's attributes follow one another. Those of one format have `size` more bytes.
  struct Attribute {
    std::uint8_t format, kind;
    std::uint16_t size;
  };
  constexpr int sized_format = 4, max_threads_kind = 5;
  if (!code.starts_with(ELFMAG)) return std::nullopt;
  const std::string_view attributes = elf_section(code, ".nv.info." + entry_point());
  for (std::size_t at = 0; at < attributes.size();) {
    const auto attribute = field_at<Attribute>(attributes, at);
    at += sizeof attribute;
    if (attribute.format != sized_format) continue;
    if (attribute.kind == max_threads_kind) {
      const auto [x, y, z] = field_at<std::array<int, 3>>(attributes, at);
      return x * y * z;
    }
    at += attribute.size;
  }
  return std::nullopt;
}

std::string Binary::entry_point() const { return log.substr(log.rfind(entry_mark) + entry_mark.size()); }

void Binary::name_entry_point(const std::string& symbol) {
  // The report on any other kernel of the same source would be counted as this one's.
  constexpr std::string_view heading = "Compiling entry function '";
  if (const std::size_t start = log.find(fmt::format("{}{}'", heading, symbol)); start != std::string::npos) {
    log = log.substr(start, log.find(heading, start + 1) - start);
  }
  log += fmt::format("{}{}", entry_mark, symbol);
}

void write_binary(const std::filesystem::path& path, const Binary& binary) {
  const std::string content =
      binary.code + binary.log + fmt::format("{:0{}x}", binary.code.size(), field_size);
  write_atomically(path, content + hash_of(content));
}

std::optional<Binary> read_binary(const std::filesystem::path& path) try {
  const std::string file = read_file(path, max_binary_bytes);
  if (file.size() < 2 * field_size) return std::nullopt;
  const std::string_view content(file.data(), file.size() - field_size);
  if (!file.ends_with(hash_of(content))) return std::nullopt;

  const std::size_t log_end = content.size() - field_size;
  std::size_t code_size = 0;
  std::from_chars(&content[log_end], &file[content.size()], code_size, 16);
  if (code_size == 0 || code_size > log_end) return std::nullopt;
  return Binary{file.substr(0, code_size), file.substr(code_size, log_end - code_size)};
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace deltatune
