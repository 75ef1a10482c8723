#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "runtime/support/destination.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/temporary_file.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

class Writing : public testing::Test {
 protected:
  [[nodiscard]] std::size_t count_files() const { return files_in(box.path("")).size(); }

  Sandbox box;
};

TEST_F(Writing, FollowsALinkEvenToAFileThatIsYetToBeMade) {
  fs::create_symlink("folder/target", box.path("link"));
  for (const char* text : {"old", "new"}) {
    write_atomically(box.path("link"), text);
    EXPECT_EQ(box.read("folder/target"), text);
  }
  EXPECT_EQ(files_in(box.path("folder")).size(), 1);
}

TEST_F(Writing, KeepsTheMode) {
  const std::string file = box.write(std::string(255, 'n'), "old");
  for (const auto mode : {fs::perms(0600), fs::perms(0666)}) {
    fs::permissions(file, mode);
    write_atomically(file, "new");
    EXPECT_EQ(fs::status(file).permissions(), mode);
  }
}

TEST_F(Writing, LeavesAReadOnlyFile) {
  fs::permissions(box.write("kept", "old"), fs::perms(0444));
  fs::permissions(box.path(""), fs::perms::all);
  const auto as_a_user = [&] {
    constexpr uid_t nobody = 65534;
    if (getuid() == 0) or_throw(setuid(nobody));
    _exit(refuses([&] { box.write("kept", "new"); }, {"kept", "Permission denied"}) ? 0 : 1);
  };
  EXPECT_EXIT(as_a_user(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(box.read("kept"), "old");
}

TEST_F(Writing, AddsToAnOpenFileAndToAPipe) {
  const Descriptor log(open(box.write("log", "old ").c_str(), O_WRONLY | O_APPEND));
  write_atomically("/dev/fd/" + std::to_string(log.number()), "new");
  EXPECT_EQ(box.read("log"), "old new");

  ASSERT_EQ(mkfifo(box.path("pipe").c_str(), 0600), 0);
  const Descriptor reader(open(box.path("pipe").c_str(), O_RDONLY | O_NONBLOCK));
  box.write("pipe", "abc");
  std::string received(3, ' ');
  EXPECT_EQ(read(reader.number(), received.data(), received.size()), 3);
  EXPECT_EQ(received, "abc");
  EXPECT_TRUE(refuses([&] { check_outputs({"/dev/fd/" + std::to_string(reader.number())}); },
                      {"not open for writing"}));
}

TEST_F(Writing, AFailureKeepsTheOldFileAndLeavesNoTemporaryFile) {
  box.write("file", "old");
  const auto with_little_room = [&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{4, 4};
    setrlimit(RLIMIT_FSIZE, &limit);
    const std::string message = failure_of(ErrorKind::unavailable, [&] { box.write("file", "too long"); });
    _exit(message.starts_with("cannot write") ? 0 : 1);
  };
  EXPECT_EXIT(with_little_room(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(box.read("file"), "old");
  EXPECT_EQ(count_files(), 1);
}

TEST_F(Writing, ClearsAwayOnlyTheFilesOfKilledWriters) {
  box.write("download.20240101.part", "the user's");
  const auto die_while_writing = [&] {
    const TemporaryFile temporary(box.path("state"), 0600);
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_writing(), testing::KilledBySignal(SIGKILL), "");
  TemporaryFile living(box.path("slow"), 0600);
  EXPECT_EQ(count_files(), 3);
  box.write("other", "");
  living.publish();
  EXPECT_THAT(files_in(box.path("")),
              testing::ElementsAre(box.path("download.20240101.part"), box.path("other"), box.path("slow")));
}

TEST_F(Writing, IsCheckedWithoutLeavingAnything) {
  const std::string input = box.write("input", ""), fresh = box.path("new/folder/file");
  check_outputs({fresh, "", "/dev/null", "/dev/null"}, {input, "/dev/null"});
  EXPECT_EQ(count_files(), 1);

  fs::create_hard_link(input, box.path("twin"));
  fs::create_symlink("loop", box.path("loop"));
  EXPECT_TRUE(refuses([&] { check_outputs({box.path("twin")}, {input}); }, {"twin", "the input"}));
  EXPECT_TRUE(refuses([&] { check_outputs({fresh, box.path("new/./folder/file")}); }, {"two outputs"}));
  EXPECT_TRUE(refuses([&] { check_outputs({box.path("new/")}); }, {"names a folder"}));
  EXPECT_TRUE(refuses([&] { check_outputs({input + "/a/b"}); }, {"Not a directory"}));
  EXPECT_TRUE(refuses([&] { check_outputs({box.path("loop")}); }, {"symbolic links"}));
  EXPECT_TRUE(refuses([&] { check_outputs({box.path(std::string(256, 'n'))}); }, {"too long"}));
}

}  // namespace
}  // namespace deltatune
