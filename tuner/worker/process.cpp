#include "tuner/worker/process.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

constexpr int socket_of_program = 3;

Error cannot_start() { return unavailable("cannot start a worker process: {}", std::strerror(errno)); }

/// A process group of its own shields the child from Ctrl-C, which would look like a candidate's crash.
[[noreturn]] void live_as_child(pid_t parent, int socket,
                                const std::function<void(Channel&)>& body) noexcept {
  const rlimit no_core_dump{0, 0};
  const bool ready = setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
                     setrlimit(RLIMIT_CORE, &no_core_dump) == 0 && std::signal(SIGTTOU, SIG_IGN) != SIG_ERR;
  Channel channel(socket);
  if (ready) body(channel);
  _exit(ready ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace

Channel::~Channel() { close(socket_); }

void Channel::send(std::string line) {
  line += '\n';
  const std::lock_guard lock(sending_);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t count = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

std::optional<std::string> Channel::receive(std::chrono::steady_clock::time_point deadline) {
  while (received_.find('\n') == std::string::npos) {
    if (closed_) return std::nullopt;
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd readable{socket_, POLLIN, 0};
    if (poll(&readable, 1, static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, 60'000))) <= 0) {
      if (left.count() <= 0) return std::nullopt;
      continue;
    }
    std::array<char, 4096> block{};
    const ssize_t count = read(socket_, block.data(), block.size());
    closed_ = count == 0 || (count < 0 && errno != EINTR);
    received_.append(block.data(), std::max<ssize_t>(count, 0));
  }
  std::string line = received_.substr(0, received_.find('\n'));
  received_.erase(0, line.size() + 1);
  return line;
}

Descriptor Process::open_channel() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw cannot_start();
  channel_.emplace(ends[0]);
  return Descriptor(ends[1]);
}

Process::Process(const std::function<void(Channel&)>& body) {
  const Descriptor their_end = open_channel();
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) throw cannot_start();
  if (id_ == 0) {
    channel_.reset();
    live_as_child(parent, their_end.number(), body);
  }
}

Process::Process(const std::filesystem::path& program, int input) {
  const Descriptor their_end = open_channel();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, their_end.number(), socket_of_program);
  const std::array<char*, 2> arguments{const_cast<char*>(program.c_str()), nullptr};
  const int failure = posix_spawn(&id_, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw unavailable("cannot start {}: {}; it is installed with the library, and must go wherever that does",
                      program.string(), std::strerror(failure));
  }
}

void live_as_program(const std::function<void(Channel&)>& body) {
  live_as_child(getppid(), socket_of_program, body);
}

std::string Process::stop() {
  if (id_ == 0) return "";
  kill(id_, SIGKILL);  // It may not have made its group yet.
  kill(-id_, SIGKILL);
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
  id_ = 0;
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : fmt::format("exit code {}", WEXITSTATUS(status));
}

}  // namespace deltatune
