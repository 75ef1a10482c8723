#include "runtime/jit/headers.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>

#include "runtime/support/hash.hpp"

namespace deltatune {
namespace {

constexpr const char* integers = R"(#pragma once
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;
typedef unsigned long long uint64_t; typedef unsigned long long uintptr_t;
)";

constexpr const char* integer_limits = R"(#pragma once
#define CHAR_BIT 8
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295U
#define LLONG_MAX 9223372036854775807LL
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 18446744073709551615ULL
)";

constexpr const char* real_limits = R"(#pragma once
#define FLT_MAX 3.402823466e+38F
#define FLT_MIN 1.175494351e-38F
#define FLT_EPSILON 1.192092896e-07F
#define DBL_MAX 1.7976931348623158e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
)";

constexpr const char* maths = R"(#pragma once
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define M_PI 3.14159265358979323846
)";

// CUB's own umbrella header brings in host code. This has the parts that a kernel can call.
constexpr const char* cub = R"(#pragma once
#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/thread/thread_load.cuh>
#include <cub/thread/thread_operators.cuh>
#include <cub/thread/thread_store.cuh>
#include <cub/warp/warp_exchange.cuh>
#include <cub/warp/warp_load.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cub/warp/warp_store.cuh>
)";

// NVRTC has printf, assert, size_t and the maths functions built in.
constexpr std::array<EmbeddedFile, 17> stand_ins{{{"stdint.h", integers},
                                                  {"cstdint", "#include <stdint.h>"},
                                                  {"limits.h", integer_limits},
                                                  {"climits", "#include <limits.h>"},
                                                  {"float.h", real_limits},
                                                  {"cfloat", "#include <float.h>"},
                                                  {"math.h", maths},
                                                  {"cmath", "#include <math.h>"},
                                                  {"stdlib.h", ""},
                                                  {"cstdlib", ""},
                                                  {"stdio.h", ""},
                                                  {"cstdio", ""},
                                                  {"stddef.h", ""},
                                                  {"cstddef", ""},
                                                  {"assert.h", ""},
                                                  {"cassert", ""},
                                                  {"cub/cub.cuh", cub}}};

}  // namespace

std::vector<std::filesystem::path> cuda_header_folders(const std::filesystem::path& nvrtc) {
  // A toolkit and the wheels of CUDA 13 have one root. Those of CUDA 12 have one each.
  const std::filesystem::path own = nvrtc.parent_path().parent_path(), wheels = own.parent_path();
  std::vector roots{own, wheels / "cuda_runtime", wheels / "cuda_cccl", wheels / "cuda_nvcc"};
  if (const char* named = std::getenv("CUDA_HOME")) roots.emplace_back(named);
  roots.emplace_back("/usr/local/cuda");

  std::vector<std::filesystem::path> folders;
  for (const std::filesystem::path& root : roots) {
    for (const char* name : {"include", "include/cccl"}) {
      std::error_code absent;
      if (std::filesystem::is_directory(root / name, absent)) folders.push_back(root / name);
    }
  }
  return folders;
}

std::string stamp_of(const std::vector<std::filesystem::path>& folders) {
  using Walk = std::filesystem::recursive_directory_iterator;
  using Options = std::filesystem::directory_options;
  constexpr int deepest = 16;  // Links can form a loop.
  std::string listing;
  for (const std::filesystem::path& folder : folders) {
    std::error_code failure;
    Walk walk(folder, Options::follow_directory_symlink | Options::skip_permission_denied, failure);
    for (; !failure && walk != Walk(); walk.increment(failure)) {
      if (walk.depth() == deepest) walk.disable_recursion_pending();
      struct stat status {};
      if (stat(walk->path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
      listing += fmt::format("{} {} {}.{}\n", walk->path().string(), status.st_size, status.st_mtim.tv_sec,
                             status.st_mtim.tv_nsec);
    }
  }
  return hash_of(listing);
}

EmbeddedFiles c_headers() { return stand_ins; }

}  // namespace deltatune
