#include "runtime/profile/store.hpp"

#include <algorithm>
#include <locale>

#include "runtime/support/destination.hpp"
#include "runtime/support/embedded.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/folder_lock.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {

EmbeddedFiles shipped_files();

namespace {

namespace fs = std::filesystem;

constexpr const char* kernels_folder = "kernels";

/// A profile of kernels carries their headers.
std::size_t max_bytes_of(ProfileKind kind) { return kind == ProfileKind::models ? 2 << 20 : 256 << 20; }

Error not_a_file(const fs::path& file) {
  return bad_input("cannot keep a profile in {}: it is not a regular file; name one", file.string());
}

/// Also refuses a file that cannot be written.
void refuse_stream(const fs::path& file) {
  if (std::error_code absent; fs::exists(file, absent) && Destination(file).is_stream())
    throw not_a_file(file);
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

ProfileKind kind_of_profile(const fs::path& file) try {
  const bool has_kernels =
      fs::is_regular_file(file) && read_json(file, max_bytes_of(ProfileKind::kernels)).contains("kernels");
  return has_kernels ? ProfileKind::kernels : ProfileKind::models;
} catch (const std::runtime_error&) {
  return ProfileKind::models;
}

std::string profile_text(const fs::path& file, ProfileKind kind) {
  std::error_code absent;
  if (!fs::exists(file, absent)) return "";
  if (!fs::is_regular_file(file, absent)) throw not_a_file(file);
  return read_text(file, max_bytes_of(kind));
}

void update_profile(const fs::path& file, ProfileKind kind,
                    const std::function<std::string(const std::string&)>& edit) {
  refuse_stream(file);
  const FolderLock lock = lock_folder_of(file);
  write_atomically(file, edit(profile_text(file, kind)));
}

fs::path user_kernel_profile_path(const std::string& kernel) {
  constexpr std::size_t longest_name = 100;
  if (data_folder().empty())
    throw bad_input("there is no folder for profiles; set XDG_DATA_HOME, or name a profile");
  std::string name = kernel.substr(0, longest_name);
  std::ranges::replace_if(
      name, [](char each) { return !std::isalnum(each, std::locale::classic()); }, '_');
  return data_folder() / kernels_folder / (name + ".json");
}

StoredProfile read_profile(const fs::path& file) {
  return {file.string(), parse_profile(read_text(file, max_bytes_of(ProfileKind::models)), file.string())};
}

std::vector<fs::path> user_profile_files(ProfileKind kind) {
  if (data_folder().empty()) return {};
  std::vector<fs::path> files =
      files_in(kind == ProfileKind::models ? data_folder() : data_folder() / kernels_folder);
  std::erase_if(files, [](const fs::path& file) {
    std::error_code absent;
    const bool hidden = file.filename().string().starts_with('.');
    return hidden || !has_extension(file, ".json") || !fs::is_regular_file(file, absent);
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
  refuse_stream(file);
  return parse_own(profile_text(file, ProfileKind::models), file, card, objective);
}

void save_profile(const fs::path& file, const Profile& news) {
  update_profile(file, ProfileKind::models, [&](const std::string& earlier) {
    parse_own(earlier, file, news.card, news.objective);
    return merge_profile(earlier, news);
  });
}

}  // namespace deltatune
