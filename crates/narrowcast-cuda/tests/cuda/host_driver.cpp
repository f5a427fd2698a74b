// Stands in for the CUDA driver and NVRTC. Memory is the heap's, and a launch is a loop over the
// threads. A "cubin" is the line that names the kernel, whose body host_kernels.cpp has compiled.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "host_driver.h"

namespace {

constexpr int success = 0, invalid_value = 1, invalid_device = 101, invalid_context = 201;

thread_local int pushed_contexts = 0;

std::map<std::string, host_kernel>& kernels() {
  static std::map<std::string, host_kernel> all;
  return all;
}

template <class Action> int in_context(Action action) {
  if (pushed_contexts == 0) return invalid_context;
  action();
  return success;
}

int copy(void* to, const void* from, size_t bytes) {
  return in_context([&] { memcpy(to, from, bytes); });
}

}  // namespace

bool add_kernels(std::initializer_list<host_kernel> added) {
  for (const host_kernel& kernel : added) kernels().emplace(kernel.line, kernel);
  return true;
}

extern "C" {

int cuInit(unsigned) { return success; }
int cuGetErrorString(int, const char** text) { return *text = "refused by the host driver", success; }
int cuDeviceGet(int* device, int ordinal) { return *device = 0, ordinal ? invalid_device : success; }
int cuDeviceGetAttribute(int* value, int, int) { return *value = 9, success; }
int cuDeviceGetName(char* name, int size, int) { return snprintf(name, size, "the host"), success; }
int cuDevicePrimaryCtxRetain(void** context, int) { return *context = &kernels(), success; }
int cuDevicePrimaryCtxRelease_v2(int) { return success; }
int cuCtxPushCurrent_v2(void*) { return pushed_contexts++, success; }
int cuCtxPopCurrent_v2(void**) { return in_context([] { pushed_contexts--; }); }
int cuCtxSynchronize() { return in_context([] {}); }

int cuMemAlloc_v2(void** address, size_t bytes) {
  if (bytes == 0 || posix_memalign(address, 256, bytes)) return invalid_value;
  return in_context([] {});
}
int cuMemFree_v2(void* address) { return in_context([&] { free(address); }); }
int cuMemsetD8_v2(void* to, unsigned char byte, size_t bytes) {
  return in_context([&] { memset(to, byte, bytes); });
}
int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int cuMemcpyDtoD_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }

// A kernel that has not been compiled is named on stderr, and does nothing.
int cuModuleLoadData(host_kernel** module, const char* line) {
  auto found = kernels().find(line);
  if (found == kernels().end()) fprintf(stderr, "%s\n", line);
  return in_context([&] { *module = found == kernels().end() ? nullptr : &found->second; });
}
int cuModuleGetFunction(host_kernel** function, host_kernel* module, const char* name) {
  return *function = module, strcmp(name, "kernel") ? invalid_value : success;
}
int cuModuleUnload(host_kernel*) { return in_context([] {}); }

int cuLaunchKernel(host_kernel* kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
                   unsigned, unsigned, void*, narrowcast::detail::arguments** parameters, void**) {
  if (blocks == 0 || threads != narrowcast::detail::block_threads) return invalid_value;
  return in_context([&] {
    // Backwards, so that a thread which spills into the next one's bytes is not covered up.
    for (auto thread = 1ull * blocks * threads; kernel && thread-- > 0;) {
      kernel->run(thread, *parameters[0], kernel->mode, kernel->policy);
    }
  });
}

int nvrtcCreateProgram(std::string** program, const char* source, const char*, int, void*, void*) {
  return *program = new std::string(strrchr(source, '\n') + 1), success;
}
int nvrtcCompileProgram(std::string*, int, const char**) { return success; }
int nvrtcGetCUBINSize(std::string* program, size_t* size) { return *size = program->size() + 1, success; }
int nvrtcGetCUBIN(std::string* program, char* cubin) { return strcpy(cubin, program->c_str()), success; }
int nvrtcDestroyProgram(std::string** program) { return delete *program, success; }
}
