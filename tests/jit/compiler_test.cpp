#include "runtime/jit/compiler.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "runtime/jit/shared_library.hpp"
#include "tests/harness/failure.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/harness/variable.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class Jit : public testing::Test {
 protected:
  CompilerOptions options(Architecture architecture = {86}) {
    return {.architecture = architecture,
            .cache = sandbox.path("cache"),
            .warn = [this](const std::string& message) { warnings.push_back(message); },
            .sources = files};
  }

  static int compilations(const CompilerOptions& given, const KernelSpec& kernel) {
    Compiler compiler(given);
    EXPECT_FALSE(compiler.binary(kernel).code.empty());
    return compiler.compiled();
  }

  CompilerOptions bundled_options() {
    CompilerOptions given = options();
    given.bundle = sandbox.path("bundle");
    Bundle::create(given.bundle, files).add(86, scale, Compiler(options()).binary(scale));
    fs::remove_all(given.cache);
    return given;
  }

  // The first has the name of a real file, which must not be read in its place.
  std::array<EmbeddedFile, 4> files{{
      {"kernels/common/types.hpp", R"(#pragma once
         #define DT_ENTRY(name, ...) extern "C" __global__ void __launch_bounds__(1024, 2) name(float* data) { \
           test::name<__VA_ARGS__>(data); })"},
      {"kernels/scale.cuh", R"(#include "kernels/common/types.hpp"
         namespace test { template <int factor> void scale(float* data) {
           static_assert(factor > 0, "a positive factor");
           *data *= factor * DT_SM;
         } })"},
      {"kernels/hoard.cuh", R"(#include "kernels/common/types.hpp"
         namespace test { template <int count> void hoard(volatile float* data) {
           float kept[count];
           _Pragma("unroll") for (int i = 0; i < count; ++i) kept[i] = data[i];
           _Pragma("unroll") for (int i = 0; i < count; ++i) data[i] = kept[count - 1 - i];
         } })"},
      {"kernels/unused.cuh", ""},
  }};
  KernelSpec scale{"kernels/scale.cuh", "scale", {3}};
  Sandbox sandbox;
  std::vector<std::string> warnings;
};

TEST(Sources, HoldTheKernelFolder) {
  EXPECT_THAT(sources_of({"kernels/common/types.hpp"}),
              ElementsAre(testing::Field(&EmbeddedFile::text, HasSubstr("struct Half {"))));
  EXPECT_THAT(failure_of(ErrorKind::bad_input, [] { source_hash(KernelSpec{"kernels/none.cuh"}); }),
              HasSubstr("kernels/none.cuh"));
}

TEST(Sources, FollowIncludesThroughCycles) {
  const std::array<EmbeddedFile, 4> files{{{"a", "#include \"b\"\n#include \"absent\""},
                                           {"b", "#include \"c\""},
                                           {"c", "#include \"a\""},
                                           {"d", ""}}};
  EXPECT_EQ(source_hash(sources_of({"a"}, files)), source_hash(std::span(files).first(3)));
  EXPECT_NE(source_hash(sources_of({"a"}, files)), source_hash(std::span(files).first(2)));
}

TEST(Architecture, TakesTheNearestSafeGeneration) {
  for (const auto& [sm, generation] : std::vector<std::pair<int, int>>{{52, 0},
                                                                       {60, 60},
                                                                       {62, 61},
                                                                       {72, 70},
                                                                       {87, 86},
                                                                       {90, 90},
                                                                       {92, 89},
                                                                       {103, 100},
                                                                       {121, 120},
                                                                       {150, 120}}) {
    EXPECT_EQ(generation_of(sm), generation) << sm;
  }
  EXPECT_FALSE(architecture_for(90, 90).through_ptx);
  EXPECT_TRUE(architecture_for(90, 61).through_ptx);
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [] { architecture_for(52); }), HasSubstr("Pascal"));
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [] { architecture_for(86, 89); }),
              HasSubstr("sm_86 or older"));
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [] { architecture_for(120, 90); }),
              HasSubstr("only on Hopper"));
  EXPECT_THAT(failure_of(ErrorKind::bad_input, [] { architecture_for(90, 77); }), HasSubstr("sm_77"));
}

TEST_F(Jit, CompilesForTheRealCardWhereItCan) {
  EXPECT_EQ(Nvrtc({90}).target(), "sm_90a");
  EXPECT_EQ(Nvrtc(architecture_for(87)).target(), "sm_87");
  EXPECT_EQ(Nvrtc(architecture_for(92)).target(), "compute_89");
  EXPECT_THAT(Compiler(options({90})).binary(scale).code, StartsWith("\177ELF"));
  // 0f43700000 is 3 x 80 as a float.
  EXPECT_THAT(Compiler(options(architecture_for(90, 80))).binary(scale).code,
              AllOf(HasSubstr(".target sm_80"), HasSubstr(".entry scale"), HasSubstr("0f43700000")));
}

TEST_F(Jit, ReportsResourcesFromTheCacheToo) {
  for (const int expected_compilations : {2, 0}) {
    Compiler compiler(options({80}));
    EXPECT_GT(compiler.binary(scale).registers(), 0);
    EXPECT_EQ(compiler.binary(scale).spill_bytes(), 0);
    const Binary hoard = compiler.binary({"kernels/hoard.cuh", "hoard", {64}});
    EXPECT_EQ(hoard.registers(), 32);
    EXPECT_GE(hoard.spill_bytes(), (64 - 32) * 4);
    EXPECT_GE(hoard.stack_bytes(), (64 - 32) * 4);
    EXPECT_EQ(compiler.compiled(), expected_compilations);
  }
}

TEST_F(Jit, ShowsWhyAKernelDoesNotCompile) {
  scale.constants = {-1};
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [&] { Compiler(options()).binary(scale); }),
              AllOf(HasSubstr("scale<-1> does not compile for sm_86"), HasSubstr("a positive factor")));
}

TEST_F(Jit, CompilesAgainOnlyWhatChanged) {
  EXPECT_EQ(compilations(options(), scale), 1);
  files[3].text = "// Not included.";
  EXPECT_EQ(compilations(options(), scale), 0);
  EXPECT_EQ(compilations(options({89}), scale), 1);
  EXPECT_EQ(compilations(options(), {scale.source, scale.name, {4}}), 1);
  const std::string edited = std::string(files[0].text) + "\n";
  files[0].text = edited;
  EXPECT_EQ(compilations(options(), scale), 1);
}

TEST_F(Jit, RebuildsADamagedEntry) {
  compilations(options(), scale);
  const fs::path entry = files_in(sandbox.path("cache/sm_86")).at(0);
  const std::string intact = read_file(entry, 1 << 20);
  std::string flipped = intact;
  flipped[100] ^= 1;
  for (const std::string& damaged : {flipped, intact.substr(0, intact.size() / 2), std::string()}) {
    write_atomically(entry, damaged);
    EXPECT_EQ(compilations(options(), scale), 1);
    EXPECT_EQ(compilations(options(), scale), 0);
  }
}

TEST(KernelCache, DropsTheLeastRecentlyUsedPastItsLimit) {
  Sandbox sandbox;
  const Binary binary{std::string(1000, 'x')};
  KernelCache cache(sandbox.path("cache"), 3500);
  auto age = std::chrono::hours(10);
  const auto backdate = [&](const std::string& name) {
    fs::last_write_time(sandbox.path("cache/" + name), fs::file_time_type::clock::now() - age--);
  };
  sandbox.write("cache/sm_86/notes.txt", "text");
  backdate("sm_86/notes.txt");
  for (const char* name : {"sm_86/a.cubin", "compute_61/b.ptx", "sm_86/c.cubin"}) {
    cache.add(name, binary);
    backdate(name);
  }
  EXPECT_TRUE(cache.find("sm_86/a.cubin"));
  cache.add("sm_90a/d.cubin", binary);
  EXPECT_FALSE(cache.find("compute_61/b.ptx"));
  for (const char* kept : {"sm_86/a.cubin", "sm_86/c.cubin", "sm_90a/d.cubin"}) EXPECT_TRUE(cache.find(kept));
  EXPECT_EQ(sandbox.read("cache/sm_86/notes.txt"), "text");
}

TEST_F(Jit, TakesTheCachesLimitFromTheEnvironment) {
  const ScopedVariable nothing("DELTATUNE_CACHE_MIB", "0");
  EXPECT_EQ(compilations(options(), scale), 1);
  EXPECT_EQ(compilations(options(), scale), 1);
  const ScopedVariable ten("DELTATUNE_CACHE_MIB", "010");
  EXPECT_EQ(kernel_cache_limit(), 10 << 20);
  const ScopedVariable with_unit("DELTATUNE_CACHE_MIB", "1G");
  EXPECT_THAT(failure_of(ErrorKind::bad_input, kernel_cache_limit), HasSubstr("DELTATUNE_CACHE_MIB is 1G"));
}

TEST_F(Jit, WarnsOnceOfACacheThatCannotBeWritten) {
  CompilerOptions given = options();
  given.cache = sandbox.write("file", "") + "/cache";
  Compiler compiler(given);
  EXPECT_EQ(compiler.binary(scale).code, compiler.binary(scale).code);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("XDG_CACHE_HOME")));
}

TEST_F(Jit, EightProcessesShareAColdCache) {
  std::vector<pid_t> children;
  while (children.size() < 8) {
    children.push_back(fork());
    ASSERT_GE(children.back(), 0);
    if (children.back() == 0)
      _exit(Compiler(options()).binary(scale).registers() > 0 && warnings.empty() ? 0 : 1);
  }
  for (const pid_t child : children) {
    int status = -1;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(files_in(sandbox.path("cache/sm_86")).size(), 1);
  EXPECT_EQ(compilations(options(), scale), 0);
}

TEST_F(Jit, SaysWhichNvrtcToInstall) {
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [] { return Nvrtc({35}); }),
              AllOf(HasSubstr("does not cover it"), HasSubstr("cuda-nvrtc=12.9")));
  const ScopedVariable hidden("DELTATUNE_NVRTC", sandbox.path("absent.so"));
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [&] { compilations(options(), scale); }),
              AllOf(HasSubstr("absent.so"), HasSubstr("install NVRTC 12.9 or 13")));
  const ScopedVariable other("DELTATUNE_NVRTC", "libm.so.6");
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [] { return Nvrtc({86}); }),
              HasSubstr("has no nvrtcVersion"));
}

TEST_F(Jit, PassesOverAnOldNvrtcThatTheAppHasLoaded) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, in which no other NVRTC came first.
  const auto compile_beside_it = [&] {
    const bool loaded = SharedLibrary::open(DELTATUNE_OLD_NVRTC).has_value();
    const bool comes_first = toolkit_candidates("nvrtc", any_cuda_major).front() == "libnvrtc.so.12";
    const bool compiled = compilations(options(), scale) == 1;
    fs::remove_all(sandbox.path(""));
    _exit(loaded && comes_first && compiled ? 0 : 1);
  };
  EXPECT_EXIT(compile_beside_it(), testing::ExitedWithCode(0), "");
}

TEST_F(Jit, RefusesANamedNvrtcThatIsTooOld) {
  const ProgramResult result =
      sandbox.run({"deltatune", "build", "--arch", "86", "--out", sandbox.path("bundle")},
                  {"DELTATUNE_NVRTC=" DELTATUNE_OLD_NVRTC});
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_THAT(result.err,
              AllOf(HasSubstr("NVRTC 12.8"), HasSubstr("too old"), HasSubstr("install NVRTC 12.9 or 13")));
}

TEST_F(Jit, ABundleNeedsNoNvrtc) {
  const CompilerOptions given = bundled_options();
  const ScopedVariable hidden("DELTATUNE_NVRTC", sandbox.path("absent.so"));
  EXPECT_EQ(compilations(given, scale), 0);
  scale.constants = {4};
  EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { compilations(given, scale); }),
              AllOf(HasSubstr("no intact scale<4> for sm_86"), HasSubstr("deltatune build")));
}

TEST_F(Jit, CompilesWhatABundleLacksAndSaysSo) {
  EXPECT_EQ(compilations(bundled_options(), {scale.source, scale.name, {4}}), 1);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("scale<4>")));
}

TEST_F(Jit, RefusesABundleThatIsNotForIt) {
  CompilerOptions given = bundled_options();
  const auto refusal = [&] { return failure_of(ErrorKind::bad_input, [&] { compilations(given, scale); }); };
  given.architecture = architecture_for(90, 86);
  EXPECT_THAT(refusal(), HasSubstr("cannot run on an sm_90 card"));
  files[3].text = "// Another release.";
  EXPECT_THAT(refusal(), HasSubstr("belongs to another build"));
  given.bundle = sandbox.path("elsewhere");
  EXPECT_THAT(refusal(), HasSubstr("elsewhere is not a bundle"));
}

}  // namespace
}  // namespace deltatune
