#include "runtime/profile/store.hpp"

#include <locale>

#include "runtime/support/destination.hpp"
#include "runtime/support/embedded.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/folder_lock.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {

EmbeddedFiles shipped_files();

namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_profile_bytes = 2 << 20;

std::string text_if_present(const fs::path& file) {
  std::error_code ignored;
  if (!fs::exists(file, ignored)) return "";
  if (Destination(file).is_stream()) {
    throw bad_input("cannot keep a profile in {}: it is not a regular file; name one", file.string());
  }
  return read_text(file, max_profile_bytes);
}

std::optional<Profile> parse_own(std::string_view text, const fs::path& file, const Card& card,
                                 Objective objective) {
  if (text.empty()) return std::nullopt;
  Profile profile = parse_profile(text, file.string());
  if (!profile.card.is(card)) {
    throw bad_input("{} is the profile of {}, not of {}; name another file", file.string(),
                    label_of(profile.card), label_of(card));
  }
  if (profile.objective != objective) {
    throw bad_input("{} was tuned for {}, not for {}; name another file", file.string(),
                    name_of(profile.objective), name_of(objective));
  }
  return profile;
}

}  // namespace

StoredProfile read_profile(const fs::path& file) {
  return {file.string(), parse_profile(read_text(file, max_profile_bytes), file.string())};
}

std::vector<fs::path> user_profile_files() {
  std::vector<fs::path> files = files_in(data_folder());
  std::erase_if(files, [](const fs::path& file) {
    std::error_code not_a_file;
    const bool hidden = file.filename().string().starts_with('.');
    return hidden || !has_extension(file, ".json") || !fs::is_regular_file(file, not_a_file);
  });
  return files;
}

std::vector<StoredProfile> user_profiles(const Warn& warn) {
  std::vector<StoredProfile> profiles;
  for (const fs::path& file : user_profile_files()) {
    try {
      profiles.push_back(read_profile(file));
    } catch (const Error& error) {
      warn(error.what());
    }
  }
  return profiles;
}

std::vector<StoredProfile> shipped_profiles() {
  std::vector<StoredProfile> profiles;
  for (const auto& [path, text] : shipped_files()) {
    if (!path.ends_with(".schema.json")) profiles.push_back({std::string(path), parse_profile(text, path)});
  }
  return profiles;
}

fs::path user_profile_path(const Card& card, Objective objective) {
  fs::path folder = data_folder();
  if (folder.empty()) throw bad_input("there is no folder for profiles; set XDG_DATA_HOME, or give --out");
  if (objective != Objective::time) folder /= name_of(objective);
  std::string name;
  for (const char letter : card.name + ' ') {
    if (std::isalnum(letter, std::locale::classic())) {
      name += std::tolower(letter, std::locale::classic());
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  const bool own_kernels = !card.emulated && card.target_sm == card.sm;
  const std::string kernels =
      own_kernels ? "" : fmt::format("-{}-sm{}", card.emulated ? "emulating" : "as", card.target_sm);
  return folder / fmt::format("{}sm{}{}.json", name, card.sm, kernels);
}

std::optional<Profile> profile_to_extend(const fs::path& file, const Card& card, Objective objective) {
  return parse_own(text_if_present(file), file, card, objective);
}

void save_profile(const fs::path& file, const Profile& news) {
  const FolderLock lock = lock_folder_of(file);
  const std::string earlier = text_if_present(file);
  parse_own(earlier, file, news.card, news.objective);
  write_atomically(file, merge_profile(earlier, news));
}

}  // namespace deltatune
