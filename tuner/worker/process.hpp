#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "runtime/support/descriptor.hpp"

namespace deltatune {

/// Lines of text, to and from another process.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  /// Safe on any thread. If the other side has gone, `receive` will tell.
  void send(std::string line);

  /// Nothing if the deadline passes or the other side goes; `is_closed` says which.
  std::optional<std::string> receive(std::chrono::steady_clock::time_point deadline);
  [[nodiscard]] bool is_closed() const { return closed_; }

 private:
  int socket_;
  std::mutex sending_;
  std::string received_;
  bool closed_ = false;
};

/// A child process, which is killed when this object is destroyed or the creating thread exits.
class Process {
 public:
  /// Forks. CUDA does not survive that, so the parent must never have started the driver.
  explicit Process(const std::function<void(Channel&)>& body);

  /// Executes a program, which is safe in any parent. It reads the file `input` as its standard input.
  Process(const std::filesystem::path& program, int input);
  ~Process() { stop(); }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  Channel& channel() { return *channel_; }

  /// Kills it and all that it started, and says how it ended, such as "Segmentation fault".
  std::string stop();

 private:
  /// Returns the child's end of the channel.
  Descriptor open_channel();

  pid_t id_ = 0;
  std::optional<Channel> channel_;
};

/// The main function of a program that a Process started.
[[noreturn]] void live_as_program(const std::function<void(Channel&)>& body);

}  // namespace deltatune
