// An NVRTC 12.8 that tells its version, and ends the process on any other call as 12.0 does on our kernels.
#include <cstdlib>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = 12;
  *minor = 8;
  return 0;
}

void nvrtcGetErrorString() { std::abort(); }
void nvrtcGetNumSupportedArchs() { std::abort(); }
void nvrtcGetSupportedArchs() { std::abort(); }
void nvrtcCreateProgram() { std::abort(); }
void nvrtcDestroyProgram() { std::abort(); }
void nvrtcCompileProgram() { std::abort(); }
void nvrtcAddNameExpression() { std::abort(); }
void nvrtcGetLoweredName() { std::abort(); }
void nvrtcGetProgramLogSize() { std::abort(); }
void nvrtcGetProgramLog() { std::abort(); }
void nvrtcGetCUBINSize() { std::abort(); }
void nvrtcGetCUBIN() { std::abort(); }
void nvrtcGetPTXSize() { std::abort(); }
void nvrtcGetPTX() { std::abort(); }
}
// NOLINTEND(readability-identifier-naming)
