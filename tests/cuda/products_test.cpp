#include <random>

#include "runtime/cuda/algorithm_text.hpp"
#include "runtime/cuda/lt_matmul.hpp"
#include "tests/cuda/fixture.hpp"

namespace deltatune {
namespace {

/// Where a matrix lies in its buffer, in elements.
struct Layout {
  int offset = 0, row_stride = 0, batch_stride = 0;

  [[nodiscard]] int at(int batch, int row, int column) const {
    return offset + batch * batch_stride + row * row_stride + column;
  }
};

// With small whole numbers every sum is exact in f32, whatever its order. So results must match to the bit,
// a sum that passed through 16 bits shows, and so does a write outside the output.
class GpuProducts : public DeviceTest {
 protected:
  struct Case {
    GemmCall product;
    std::array<Buffer, 3> buffers;
    std::vector<std::byte> initial;
    // Some of cuBLAS's kernels round the product to the output's type before they add it to the output.
    std::vector<float> rounded_once, rounded_twice;
  };

  static std::vector<std::byte> stored(const std::vector<float>& values, DataType type) {
    std::vector<std::byte> bytes(values.size() * size_of(type));
    narrow(values, type, bytes.data());
    return bytes;
  }

  static float rounded(float value, DataType type) {
    std::array<std::byte, sizeof(float)> bytes{};
    narrow({&value, 1}, type, bytes.data());
    widen(type, bytes.data(), {&value, 1});
    return value;
  }

  std::vector<float> small_numbers(int count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random() % 8);
    return values;
  }

  Case make_case(GemmCall product, Layout a, Layout b, Layout out) {
    const auto b_at = [&](int batch, int n, int k) {
      return product.b_is_k_by_n ? b.at(batch, k, n) : b.at(batch, n, k);
    };
    const int last = product.batches - 1;
    const std::vector<float> a_values = small_numbers(a.at(last, product.m, product.k));
    const std::vector<float> b_values = small_numbers(b_at(last, product.n, product.k));
    const std::vector<float> before = small_numbers(out.at(last, product.m, product.n));
    std::vector<float> once = before;
    std::vector<float> twice = before;
    for (int batch = 0; batch <= last; ++batch) {
      for (int m = 0; m < product.m; ++m) {
        for (int n = 0; n < product.n; ++n) {
          float sum = 0;
          for (int k = 0; k < product.k; ++k) {
            sum += a_values[a.at(batch, m, k)] * b_values[b_at(batch, n, k)];
          }
          const int at = out.at(batch, m, n);
          const float earlier = product.accumulate ? before[at] : 0;
          once[at] = rounded(earlier + sum, product.out_type);
          twice[at] = rounded(earlier + rounded(sum, product.out_type), product.out_type);
        }
      }
    }
    const DataType half = device->info().target.half_type();
    std::array buffers{put(stored(a_values, half)), put(stored(b_values, half)),
                       put(stored(before, product.out_type))};
    product.a = {buffers[0].get() + 2 * a.offset, a.row_stride, a.batch_stride};
    product.b = {buffers[1].get() + 2 * b.offset, b.row_stride, b.batch_stride};
    product.out = {buffers[2].get() + size_of(product.out_type) * out.offset, out.row_stride,
                   out.batch_stride};
    return {product, std::move(buffers), stored(before, product.out_type), once, twice};
  }

  testing::AssertionResult is_exact(const Case& test, const std::function<void()>& run) {
    device->upload(test.buffers[2].get(), test.initial.data(), test.initial.size());
    run();
    std::vector<float> out(test.rounded_once.size());
    widen(test.product.out_type, get<std::byte>(test.buffers[2], test.initial.size()).data(), out);
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (out[i] == test.rounded_once[i] || out[i] == test.rounded_twice[i]) continue;
      return testing::AssertionFailure() << "element " << i << " is " << out[i] << ", and neither "
                                         << test.rounded_once[i] << " nor " << test.rounded_twice[i];
    }
    return testing::AssertionSuccess();
  }

  // The graph comes first: recording must work for a kernel that cuBLAS has never run.
  void check_every_flag(int offset, int padding) {
    for (int flags = 0; flags < 32; ++flags) {
      const GemmCall product{
          .m = 24 + padding % 8,
          .n = 40,
          .k = 64,
          .out_type = (flags & 1) != 0 ? device->info().target.half_type() : DataType::f32,
          .accumulate = (flags & 2) != 0,
          .b_is_k_by_n = (flags & 4) != 0,
          .batches = (flags & 8) != 0 ? 3 : 1,
          .library = (flags & 16) != 0 ? GemmCall::Library::gemm_ex : GemmCall::Library::cublaslt};
      const Layout layout{offset, 64 + padding, 64 * (64 + padding) + padding};
      const Case test = make_case(product, layout, layout, layout);
      const auto run = [&] { device->multiply(test.product); };
      EXPECT_TRUE(is_exact(test, device->record(run))) << "in a graph, with flags " << flags;
      EXPECT_TRUE(is_exact(test, run)) << "with flags " << flags;
    }
  }

  std::minstd_rand random;
};

TEST_F(GpuProducts, EveryFlag) { check_every_flag(0, 0); }
TEST_F(GpuProducts, EveryFlagAlignedToSixteenBytes) { check_every_flag(8, 8); }
TEST_F(GpuProducts, EveryFlagUnaligned) { check_every_flag(1, 3); }

TEST_F(GpuProducts, EveryFlagInF16) {
  if (device->info().sm > 75) reopen({.arch = 75});
  check_every_flag(0, 0);
}

TEST_F(GpuProducts, HeadsSideBySideShareTheirKeys) {
  for (const auto library : {GemmCall::Library::cublaslt, GemmCall::Library::gemm_ex}) {
    const Case test = make_case({.m = 17, .n = 32, .k = 48, .batches = 4, .library = library},
                                {0, 4 * 48, 48}, {0, 48, 0}, {0, 4 * 32, 32});
    EXPECT_TRUE(is_exact(test, [&] { device->multiply(test.product); }));
  }
}

// A long k tempts the heuristic to split it.
TEST_F(GpuProducts, EveryAlgorithmIsExactAtItsOwnShapeAndAtAnother) {
  for (const DataType out_type : {DataType::f32, device->info().target.half_type()}) {
    Case own = make_case({.m = 16, .n = 32, .k = 4096, .out_type = out_type}, {0, 4096}, {0, 4096}, {0, 32});
    Case other = make_case({.m = 5, .n = 9, .k = 33, .out_type = out_type}, {1, 33}, {1, 35}, {1, 9});
    const std::vector<std::string> algorithms = device->algorithms(own.product);
    EXPECT_GT(algorithms.size(), 1);
    EXPECT_EQ(algorithms, device->algorithms(own.product));
    for (const std::string& algorithm : algorithms) {
      for (Case* test : {&own, &other}) {
        test->product.algorithm = algorithm;
        EXPECT_TRUE(is_exact(*test, [&] { device->multiply(test->product); })) << algorithm;
      }
    }
  }
}

TEST(AlgorithmText, RoundTripsOnlyIntactAndInItsOwnVersion) {
  const cuda::AlgorithmBits bits{66, 0, 0xffffffff, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xabc};
  const std::string text = cuda::print_algorithm(bits, 130100);
  EXPECT_EQ(cuda::parse_algorithm(text, 130100), bits);
  EXPECT_FALSE(cuda::parse_algorithm(text, 120901));
  for (std::size_t i = 0; i < text.size(); ++i) {
    EXPECT_FALSE(cuda::parse_algorithm(text.substr(0, i), 130100));
    EXPECT_FALSE(cuda::parse_algorithm(std::string(text).replace(i, 1, text[i] == '7' ? "8" : "7"), 130100));
  }
}

// Descriptors need no card, and the real library checks the size of each attribute.
TEST(RealCublas, HasOurFunctionsAndAcceptsOurDescriptors) {
  for (const auto& path : toolkit_candidates("cublasLt", 13)) {
    const auto library = SharedLibrary::open(path);
    if (!library) continue;
    const cuda::LtApi api{*library};
    const GemmCall product{.m = 8,
                           .n = 8,
                           .k = 8,
                           .a = {nullptr, 8, 64},
                           .b = {nullptr, 8},
                           .out = {nullptr, 8, 64},
                           .batches = 2};
    EXPECT_NO_THROW(cuda::LtMatmul(api, nullptr, {product, target_for(90)}, ""));
    return;
  }
  GTEST_SKIP() << "no cuBLAS";
}

}  // namespace
}  // namespace deltatune
