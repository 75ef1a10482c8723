#pragma once

#include <cuda.h>

#include <string>
#include <string_view>

#include "runtime/jit/shared_library.hpp"

namespace deltatune::cuda {

/// The driver API, loaded and initialised. With no driver or no card, constructing it fails and says which.
struct Driver {
  Driver();

  /// `action` completes "cannot ...".
  void check(CUresult result, std::string_view action) const;
  [[nodiscard]] std::string describe(CUresult result) const;
  [[nodiscard]] std::string version_text() const;
  [[nodiscard]] int major_version() const { return version / 1000; }

  SharedLibrary library;
  int version = 0;  ///< The CUDA version that it supports: 12090 is 12.9.

  DELTATUNE_IMPORT(cuInit);
  DELTATUNE_IMPORT(cuDriverGetVersion);
  DELTATUNE_IMPORT(cuGetErrorName);
  DELTATUNE_IMPORT(cuGetErrorString);

  DELTATUNE_IMPORT(cuDeviceGetCount);
  DELTATUNE_IMPORT(cuDeviceGet);
  DELTATUNE_IMPORT(cuDeviceGetName);
  DELTATUNE_IMPORT(cuDeviceGetAttribute);
  DELTATUNE_IMPORT(cuDeviceGetPCIBusId);
  DELTATUNE_IMPORT(cuDeviceTotalMem);
  DELTATUNE_IMPORT(cuDevicePrimaryCtxRetain);
  DELTATUNE_IMPORT(cuDevicePrimaryCtxRelease);
  DELTATUNE_IMPORT(cuCtxPushCurrent);
  DELTATUNE_IMPORT(cuCtxPopCurrent);

  DELTATUNE_IMPORT(cuMemGetInfo);
  DELTATUNE_IMPORT(cuMemAlloc);
  DELTATUNE_IMPORT(cuMemFree);
  DELTATUNE_IMPORT(cuMemHostAlloc);
  DELTATUNE_IMPORT(cuMemFreeHost);
  DELTATUNE_IMPORT(cuMemcpyHtoDAsync);
  DELTATUNE_IMPORT(cuMemcpyDtoHAsync);
  DELTATUNE_IMPORT(cuMemcpyDtoDAsync);
  DELTATUNE_IMPORT(cuMemsetD8Async);
  DELTATUNE_IMPORT(cuTensorMapEncodeTiled);

  DELTATUNE_IMPORT(cuStreamCreate);
  DELTATUNE_IMPORT(cuStreamDestroy);
  DELTATUNE_IMPORT(cuStreamGetCtx);
  DELTATUNE_IMPORT(cuStreamSynchronize);
  DELTATUNE_IMPORT(cuStreamWaitEvent);
  DELTATUNE_IMPORT(cuEventCreate);
  DELTATUNE_IMPORT(cuEventDestroy);
  DELTATUNE_IMPORT(cuEventRecord);
  DELTATUNE_IMPORT(cuEventSynchronize);
  // The headers ask for a second version of this one, which drivers before CUDA 12.8 lack.
  decltype(&::cuEventElapsedTime) elapsed_time =
      library.function<decltype(elapsed_time)>("cuEventElapsedTime");

  DELTATUNE_IMPORT(cuModuleLoadDataEx);
  DELTATUNE_IMPORT(cuModuleUnload);
  DELTATUNE_IMPORT(cuModuleGetFunction);
  DELTATUNE_IMPORT(cuModuleGetGlobal);
  DELTATUNE_IMPORT(cuFuncSetAttribute);
  DELTATUNE_IMPORT(cuLaunchKernelEx);

  DELTATUNE_IMPORT(cuThreadExchangeStreamCaptureMode);
  DELTATUNE_IMPORT(cuStreamBeginCapture);
  DELTATUNE_IMPORT(cuStreamEndCapture);
  DELTATUNE_IMPORT(cuGraphDestroy);
  DELTATUNE_IMPORT(cuGraphInstantiateWithFlags);
  DELTATUNE_IMPORT(cuGraphExecDestroy);
  DELTATUNE_IMPORT(cuGraphLaunch);
};

inline CUdeviceptr address_of(const void* device_memory) {
  return reinterpret_cast<CUdeviceptr>(device_memory);
}

}  // namespace deltatune::cuda
