#include "tests/harness/sandbox.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "runtime/support/files.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

void check(int error, const char* what) {
  if (error != 0) throw std::system_error(error, std::generic_category(), what);
}

int run_to_end(std::vector<std::string> words, const std::string& out, const std::string& err) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t streams;
  check(posix_spawn_file_actions_init(&streams), "spawn");
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> guard(
      &streams, posix_spawn_file_actions_destroy);
  check(posix_spawn_file_actions_addopen(&streams, 0, "/dev/null", O_RDONLY, 0), "stdin");
  check(posix_spawn_file_actions_addopen(&streams, 1, out.c_str(), O_WRONLY | O_CREAT, 0600), "stdout");
  check(posix_spawn_file_actions_addopen(&streams, 2, err.c_str(), O_WRONLY | O_CREAT, 0600), "stderr");

  pid_t child = 0;
  check(posix_spawnp(&child, argv[0], &streams, nullptr, argv.data(), environ), argv[0]);
  int status = 0;
  if (waitpid(child, &status, 0) < 0) check(errno, "wait");
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

Sandbox::Sandbox() {
  std::string name = fs::temp_directory_path() / "deltatune-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) check(errno, "mkdtemp");
  folder_ = name;
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string Sandbox::path(std::string_view name) const { return folder_ / name; }

std::string Sandbox::write(std::string_view name, std::string_view content) {
  write_atomically(path(name), content);
  return path(name);
}

std::string Sandbox::read(std::string_view name) const { return read_file(path(name), 1 << 30); }

ProgramResult Sandbox::run(std::vector<std::string> command, const std::vector<std::string>& environment) {
  command.front() = fs::read_symlink("/proc/self/exe").parent_path() / command.front();
  std::vector<std::string> words{"env", "HOME=" + path("home"), "XDG_DATA_HOME=" + path("data"),
                                 "XDG_CACHE_HOME=" + path("cache")};
  words.insert(words.end(), environment.begin(), environment.end());
  words.insert(words.end(), command.begin(), command.end());

  const Sandbox streams;
  const int exit_code = run_to_end(words, streams.path("out"), streams.path("err"));
  return {exit_code, streams.read("out"), streams.read("err")};
}

}  // namespace deltatune
