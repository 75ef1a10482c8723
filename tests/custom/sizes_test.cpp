#include "runtime/custom/formula.hpp"
#include "tests/custom/kernels.hpp"

namespace deltatune::custom {
namespace {

double value_of(const std::string& text) {
  return parse_formula(text, {"M", "N"},
                       {{{"TILE", 64}, {"TYPE", "half"}}})(std::vector<std::int64_t>{100, 7});
}

TEST(Formula, IsWorkedOutAsInPython) {
  const std::vector<std::pair<std::string, double>> cases{{"ceil(M / TILE) * 2", 4},
                                                          {"M - N - 3 * 2", 87},
                                                          {"-M // N", -15},
                                                          {"-M % N", 5},
                                                          {"int(-M / 8) + floor(1.5e1)", 3},
                                                          {"min(M, N, 3) + max(M, N)", 103},
                                                          {"200 > M > N", 1},
                                                          {"N < M < 50", 0},
                                                          {"not M == N and N or M", 7}};
  for (const auto& [text, value] : cases) EXPECT_EQ(value_of(text), value) << text;
  for (const std::string text : {"", "M +", "(M", "M N", "K", "TYPE", "sqrt(M)", "M ** 2", "M orN"})
    EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { value_of(text); }),
                HasSubstr("cannot read the formula"));
}

TEST_F(GpuOwnKernel, IsTunedAtSeveralSizesAndLaunchedAtAnother) {
  kernel.size_names = {"N"};
  kernel.launch = [](const Config& knobs) {
    return Launch{
        .block = {knobs["BLOCK"]}, .grid_formulas = {"ceil(N / BLOCK)"}, .conditions = {"BLOCK <= N"}};
  };
  const auto workload_at = [&](const std::vector<std::int64_t>& size) {
    Workload own = workload;
    own.arguments = {Argument::output<float>(size[0]), Argument::array(input),
                     Argument::scalar(static_cast<int>(size[0]))};
    return own;
  };
  const std::vector<TuneResult> results = tune(kernel, {{40}, {400}}, workload_at, options);
  EXPECT_EQ(results.at(0).candidates, 1);
  EXPECT_EQ(results.at(1).candidates, 2);

  const LoadedKernel loaded({.name = kernel.name});
  EXPECT_EQ(loaded.config_at({100})["BLOCK"], 32);
  EXPECT_EQ(loaded.config_at({300}).values, results[1].winner.values);
  EXPECT_EQ(output_of(loaded), answer);
  EXPECT_THAT(
      failure_of(ErrorKind::bad_input, [&] { loaded.launch(stream.get(), nullptr, &count, count); }),
      HasSubstr("an array of float32 as argument 1 (counting from 0), and was given an array of int32"));
}

TEST_F(GpuOwnKernel, IsRefusedALargerSizeThanItsFixedGridWasMadeFor) {
  run();
  const LoadedKernel loaded(kernel);
  EXPECT_THAT(
      failure_of(ErrorKind::bad_input, [&] { loaded.launch(stream.get(), nullptr, nullptr, 2 * count); }),
      HasSubstr("nothing that was tuned may run kernel doubling/2000"));
}

}  // namespace
}  // namespace deltatune::custom
