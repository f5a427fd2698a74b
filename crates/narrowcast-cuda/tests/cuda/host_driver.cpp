// Stands in for the CUDA driver and NVRTC. Memory is the heap's, and a launch is a loop over the
// threads. A "cubin" is the line that names the kernel, whose body host_kernels.cpp has compiled.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "host_driver.h"

namespace {

constexpr int success = 0, invalid_value = 1, invalid_device = 101, invalid_context = 201;
constexpr int capture_spoiled = 901, relaxed_mode = 2;

thread_local int pushed_contexts = 0, capture_mode = 0;

// The default stream does its work at once. Any other keeps it until it is waited for, so that a
// missing wait shows. A stream that is capturing keeps it as a graph.
using graph = std::vector<std::function<void()>>;
struct stream {
  graph queued;
  graph* captured = nullptr;
};
std::set<stream*> streams;
std::mutex streams_lock;
std::atomic<bool> is_capturing, is_spoiled;

std::map<std::string, host_kernel>& kernels() {
  static std::map<std::string, host_kernel> all;
  return all;
}

template <class Action> int in_context(Action action) {
  if (pushed_contexts == 0) return invalid_context;
  action();
  return success;
}

// A call that a capture allows only in the relaxed mode.
template <class Action> int unsafe_in_capture(Action action) {
  if (is_capturing && capture_mode != relaxed_mode) return is_spoiled = true, capture_spoiled;
  return in_context(action);
}

int queue(stream* on, std::function<void()> work) {
  return in_context([&] {
    if (!on) return work();
    std::lock_guard held(streams_lock);
    (on->captured ? *on->captured : on->queued).push_back(work);
  });
}

// Does the work of one stream, or of all.
void finish(stream* only = nullptr) {
  std::lock_guard held(streams_lock);
  for (stream* each : streams) {
    if (only && each != only) continue;
    for (auto& work : std::exchange(each->queued, {})) work();
  }
}

int copy(void* to, const void* from, size_t bytes, stream* on) {
  return queue(on, [=] { memcpy(to, from, bytes); });
}

}  // namespace

bool add_kernels(std::initializer_list<host_kernel> added) {
  for (const host_kernel& kernel : added) kernels().emplace(kernel.line, kernel);
  return true;
}

extern "C" {

int cuInit(unsigned) { return success; }
int cuGetErrorString(int, const char** text) {
  return *text = "refused by the host driver", success;
}
int cuDeviceGet(int* device, int ordinal) {
  return *device = 0, ordinal ? invalid_device : success;
}
int cuDeviceGetAttribute(int* value, int, int) { return *value = 9, success; }
int cuDeviceGetName(char* name, int size, int) { return snprintf(name, size, "the host"), success; }
int cuDevicePrimaryCtxRetain(void** context, int) { return *context = &kernels(), success; }
int cuDevicePrimaryCtxRelease_v2(int) { return success; }
int cuCtxPushCurrent_v2(void*) { return pushed_contexts++, success; }
int cuCtxPopCurrent_v2(void**) {
  return in_context([] { pushed_contexts--; });
}
int cuCtxSynchronize() {
  if (is_capturing) return is_spoiled = true, capture_spoiled;
  return in_context([] { finish(); });
}

int cuStreamCreate(stream** created, unsigned) {
  std::lock_guard held(streams_lock);
  return in_context([&] { streams.insert(*created = new stream); });
}
int cuStreamDestroy_v2(stream* old) {
  std::lock_guard held(streams_lock);
  return in_context([&] { streams.erase(old), delete old; });
}
int cuStreamSynchronize(stream* on) {
  return unsafe_in_capture([&] {
    if (on) finish(on);
  });
}
int cuThreadExchangeStreamCaptureMode(int* mode) { return std::swap(*mode, capture_mode), success; }
int cuStreamBeginCapture_v2(stream* on, int) {
  return in_context([&] { on->captured = new graph, is_capturing = true; });
}
int cuStreamEndCapture(stream* on, graph** result) {
  *result = on->captured, on->captured = nullptr, is_capturing = false;
  return is_spoiled.exchange(false) ? capture_spoiled : success;
}
int cuGraphInstantiateWithFlags(graph** copy, graph* original, unsigned long long) {
  return *copy = new graph(*original), success;
}
int cuGraphLaunch(graph* steps, stream* on) {
  for (auto& work : *steps) queue(on, work);
  return success;
}
int cuGraphDestroy(graph* old) { return delete old, success; }
int cuGraphExecDestroy(graph* old) { return delete old, success; }

int cuMemAlloc_v2(void** address, size_t bytes) {
  if (bytes == 0 || posix_memalign(address, 256, bytes)) return invalid_value;
  return unsafe_in_capture([] {});
}
int cuMemFree_v2(void* address) {
  return unsafe_in_capture([&] { free(address); });
}
int cuMemsetD8Async(void* to, unsigned char byte, size_t bytes, stream* on) {
  return queue(on, [=] { memset(to, byte, bytes); });
}
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, stream* on) {
  return copy(to, from, bytes, on);
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, stream* on) {
  return copy(to, from, bytes, on);
}
int cuMemcpyDtoD_v2(void* to, const void* from, size_t bytes) {
  return copy(to, from, bytes, nullptr);
}

// A kernel that has not been compiled is named on stderr, and does nothing.
int cuModuleLoadData(host_kernel** module, const char* line) {
  auto found = kernels().find(line);
  if (found == kernels().end()) fprintf(stderr, "%s\n", line);
  return in_context([&] { *module = found == kernels().end() ? nullptr : &found->second; });
}
int cuModuleGetFunction(host_kernel** function, host_kernel* module, const char* name) {
  return *function = module, strcmp(name, "kernel") ? invalid_value : success;
}
int cuModuleUnload(host_kernel*) {
  return in_context([] {});
}

int cuLaunchKernel(host_kernel* kernel, unsigned blocks, unsigned, unsigned, unsigned threads,
                   unsigned, unsigned, unsigned, stream* on,
                   narrowcast::detail::arguments** parameters, void**) {
  if (blocks == 0 || threads != narrowcast::detail::block_threads) return invalid_value;
  auto run = [kernel, blocks, threads, given = *parameters[0]] {
    // Backwards, so that a thread which spills into the next one's bytes is not covered up.
    for (unsigned thread = blocks * threads; kernel && thread-- > 0;) {
      kernel->run({thread / threads, thread % threads}, given,
                  {kernel->mode, kernel->policy, given.seed, given.index});
    }
  };
  return queue(on, run);
}

int nvrtcVersion(int* major, int* minor) { return *major = 0, *minor = 0, success; }
int nvrtcCreateProgram(std::string** program, const char* source, const char*, int, void*, void*) {
  return *program = new std::string(strrchr(source, '\n') + 1), success;
}
int nvrtcCompileProgram(std::string*, int, const char**) { return success; }
int nvrtcGetCUBINSize(std::string* program, size_t* size) {
  return *size = program->size() + 1, success;
}
int nvrtcGetCUBIN(std::string* program, char* cubin) {
  return strcpy(cubin, program->c_str()), success;
}
int nvrtcDestroyProgram(std::string** program) { return delete *program, success; }
}
