#include <gtest/gtest.h>

#include <array>

#include "tests/harness/sandbox.hpp"

namespace deltatune {
namespace {

TEST(CommandLine, VersionGoesToStandardOutput) {
  const ProgramResult result = Sandbox().run({"deltatune", "--version"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_TRUE(result.out.starts_with("deltatune ")) << result.out;
  EXPECT_EQ(result.err, "");
}

TEST(CommandLine, AnUnknownCommandIsNamed) {
  const ProgramResult result = Sandbox().run({"deltatune", "tnue"});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_EQ(result.out, "");
  EXPECT_EQ(
      result.err,
      "error: tnue is not a command; give one of tune, run, chat, serve, score, plan, bench, build, compare, "
      "devices, profile\n"
      "See `deltatune --help`.\n");
}

TEST(CommandLine, TuneIsDeltatuneTune) {
  Sandbox sandbox;
  const ProgramResult help = sandbox.run({"tune", "--help"});
  EXPECT_EQ(help.exit_code, 0);
  EXPECT_NE(help.out.find("--budget"), std::string::npos) << help.out;
  EXPECT_EQ(help.out, sandbox.run({"deltatune", "tune", "--help"}).out);
  EXPECT_EQ(sandbox.run({"tune", "--version"}).out, sandbox.run({"deltatune", "--version"}).out);
}

TEST(CommandLine, ABadValueIsNamedWithItsOption) {
  const std::vector<std::array<std::string, 3>> cases{{"--device", "-1", "--device -1"},
                                                      {"--device", "cpu", "or all"},
                                                      {"--tokens", "128,0", "--tokens: 0"},
                                                      {"--tokens", "2k", "--tokens: 2k"},
                                                      {"--tokens", "4294967297", "4294967297"},
                                                      {"--tokens", ",", "--tokens is empty"},
                                                      {"--arch", "sm_35", "sm_35"},
                                                      {"--colour", "red", "See `deltatune tune --help`"}};
  for (const auto& [option, value, message] : cases) {
    const ProgramResult result = Sandbox().run({"tune", option, value});
    EXPECT_EQ(result.exit_code, 2) << option << ' ' << value;
    EXPECT_NE(result.err.find(message), std::string::npos) << result.err;
  }
}

TEST(CommandLine, ResultsThatCannotBeWrittenAreAFailure) {
  const std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("deltatune");
  const ProgramResult result = Sandbox().run({"/bin/sh", "-c", "\"$0\" --version >/dev/full", program});
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_EQ(result.err, "error: cannot write to standard output\n");
}

TEST(CommandLine, AMissingCommandIsBadUsage) {
  EXPECT_EQ(Sandbox().run({"deltatune"}).exit_code, 2);
  EXPECT_EQ(Sandbox().run({"deltatune", "profile"}).err,
            "error: a command is missing; give one of show, check\nSee `deltatune profile --help`.\n");
}

}  // namespace
}  // namespace deltatune
