// A stand-in for the CUDA runtime, to be preloaded under torch's CUDA build.
//
// It has two devices whose memory is the host's. A launch is counted and does nothing: kernels.py
// fills in the values. As on a GPU, a dead context fails every later call, and any other error
// waits on its thread until someone asks for it.
#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#define EXPORT extern "C"

// kernels.py has the same layout.
struct State {
  long is_dead, launches, stream_waits, device_waits, bytes_to_host, has_context[2];
};
EXPORT {
State mock_state;
}

namespace {

constexpr int kDevices = 2, kHost = -1;
constexpr size_t kMemory = 8ul << 30, kLargestBlock = 2ul << 30;

struct Block {
  size_t size;
  int device;
};
std::map<char*, Block> blocks;
std::mutex blocks_lock;

// Copies into pinned memory, which the host sees only once it has waited for them.
std::vector<std::pair<void*, std::string>> in_flight;

void land_copies() {
  std::lock_guard<std::mutex> guard(blocks_lock);
  for (auto& [to, bytes] : in_flight) bytes.copy(static_cast<char*>(to), bytes.size());
  in_flight.clear();
}

struct {
  cudaStream_t stream;
  unsigned long long number;
  bool is_ruined;
} capture;

struct Launch {
  dim3 grid, block;
  size_t shared;
  void* stream;
};
thread_local Launch next_launch;
thread_local int current_device;
thread_local cudaError_t last_error;
thread_local cudaStreamCaptureMode capture_mode;

cudaError_t fail(cudaError_t error) { return last_error = error; }

cudaError_t use_context() {
  if (mock_state.is_dead) return fail(cudaErrorAssert);
  mock_state.has_context[current_device] = 1;
  return cudaSuccess;
}

template <class Work>
cudaError_t in_context(Work work) {
  cudaError_t error = use_context();
  if (!error) work();
  return error;
}

cudaError_t launch() {
  return in_context([] { mock_state.launches++; });
}

// Torch captures in global mode, where a wait on any stream ruins the graph.
cudaError_t wait(long& count) {
  if (cudaError_t error = use_context()) return error;
  count++;
  land_copies();
  if (!capture.stream) return cudaSuccess;
  capture.is_ruined = true;
  return fail(cudaErrorStreamCaptureUnsupported);
}

cudaError_t allocate(void** address, size_t size, int device) {
  if (cudaError_t error = use_context()) return error;
  if (size > kLargestBlock) return fail(cudaErrorMemoryAllocation);
  *address = mmap(nullptr, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::lock_guard<std::mutex> guard(blocks_lock);
  blocks[static_cast<char*>(*address)] = {size, device};
  return cudaSuccess;
}

cudaError_t release(void* address) {
  land_copies();
  std::lock_guard<std::mutex> guard(blocks_lock);
  if (auto block = blocks.find(static_cast<char*>(address)); block != blocks.end()) {
    munmap(address, block->second.size + 1);
    blocks.erase(block);
  }
  return cudaSuccess;
}

template <class Handle>
cudaError_t new_handle(Handle* handle) {
  static long last = 0x1000;
  *handle = reinterpret_cast<Handle>(last += 64);
  return cudaSuccess;
}

template <class Value>
cudaError_t answer(Value* place, Value value) {
  if (place) *place = value;
  return cudaSuccess;
}

cudaStreamCaptureStatus status_of(cudaStream_t stream) {
  if (!capture.stream || stream != capture.stream) return cudaStreamCaptureStatusNone;
  return capture.is_ruined ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
}

int succeed() { return 0; }

}  // namespace

// What compiled kernels call, to register and to launch themselves.

EXPORT void** __cudaRegisterFatBinary(void*) {
  static void* handle;
  return &handle;
}
EXPORT void __cudaRegisterFatBinaryEnd() {}
EXPORT void __cudaUnregisterFatBinary() {}
EXPORT void __cudaRegisterFunction() {}
EXPORT void __cudaRegisterVar() {}
EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void* stream) {
  next_launch = {grid, block, shared, stream};
  return 0;
}
EXPORT cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void** stream) {
  *grid = next_launch.grid, *block = next_launch.block, *shared = next_launch.shared;
  return answer(stream, next_launch.stream);
}
EXPORT cudaError_t __cudaGetKernel(const void** kernel, const void* function) { return answer(kernel, function); }
EXPORT cudaError_t __cudaLaunchKernel() { return launch(); }
cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t) { return launch(); }
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t*, const void*, void**) { return launch(); }
cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return cudaSuccess; }
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};
  attributes->maxThreadsPerBlock = 1024;
  attributes->numRegs = 32;
  attributes->ptxVersion = attributes->binaryVersion = 80;
  return cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* count, const void*, int, size_t, unsigned) {
  return answer(count, 2);
}

// Errors.

cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaGetLastError() {
  cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}
const char* cudaGetErrorName(cudaError_t) { return "cudaErrorMock"; }
const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaErrorAssert: return "device-side assert triggered";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorStreamCaptureUnsupported: return "operation not permitted when stream is capturing";
    case cudaErrorStreamCaptureInvalidated: return "operation failed due to a previous error during capture";
    default: return "mock error";
  }
}

// Devices. They have the figures of an A100.

cudaError_t cudaDriverGetVersion(int* version) { return answer(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* version) { return answer(version, CUDART_VERSION); }
cudaError_t cudaGetDeviceCount(int* count) { return answer(count, kDevices); }
cudaError_t cudaGetDevice(int* device) { return answer(device, current_device); }
cudaError_t cudaSetDevice(int device) {
  if (device >= kDevices) return fail(cudaErrorInvalidDevice);
  mock_state.has_context[current_device = device] = 1;
  return cudaSuccess;
}
cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) { return answer(can, 0); }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* device, int) {
  *device = {};
  strcpy(device->name, "mock runtime");
  device->major = 8;
  device->totalGlobalMem = kMemory;
  device->multiProcessorCount = 108;
  device->warpSize = device->maxBlocksPerMultiProcessor = 32;
  device->maxThreadsPerBlock = device->maxThreadsDim[0] = device->maxThreadsDim[1] = 1024;
  device->maxThreadsDim[2] = 64;
  device->maxThreadsPerMultiProcessor = 2048;
  device->maxGridSize[0] = 2147483647;
  device->maxGridSize[1] = device->maxGridSize[2] = 65535;
  device->sharedMemPerBlock = 49152;
  device->sharedMemPerBlockOptin = device->sharedMemPerMultiprocessor = 166912;
  device->regsPerBlock = device->regsPerMultiprocessor = 65536;
  device->l2CacheSize = 40 << 20;
  device->unifiedAddressing = 1;
  return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return answer(value, device.major);
    case cudaDevAttrComputeCapabilityMinor: return answer(value, device.minor);
    case cudaDevAttrMultiProcessorCount: return answer(value, device.multiProcessorCount);
    case cudaDevAttrMaxGridDimX: return answer(value, device.maxGridSize[0]);
    case cudaDevAttrWarpSize: return answer(value, device.warpSize);
    case cudaDevAttrMaxSharedMemoryPerBlock: return answer(value, int(device.sharedMemPerBlock));
    default: return answer(value, device.maxThreadsPerBlock);
  }
}

// Memory.

cudaError_t cudaMalloc(void** address, size_t size) { return allocate(address, size, current_device); }
cudaError_t cudaHostAlloc(void** address, size_t size, unsigned) { return allocate(address, size, kHost); }
cudaError_t cudaFree(void* address) { return release(address); }
cudaError_t cudaFreeHost(void* address) { return release(address); }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return answer(free, *total = kMemory); }
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  *attributes = {};
  char* address = static_cast<char*>(const_cast<void*>(pointer));
  std::lock_guard<std::mutex> guard(blocks_lock);
  auto after = blocks.upper_bound(address);
  if (after == blocks.begin()) return cudaSuccess;
  auto [start, block] = *--after;
  if (address >= start + block.size) return cudaSuccess;
  attributes->type = block.device == kHost ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
  attributes->device = block.device == kHost ? 0 : block.device;
  return cudaSuccess;
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t) {
  return in_context([&] {
    mock_state.bytes_to_host += kind == cudaMemcpyDeviceToHost ? size : 0;
    cudaPointerAttributes target;
    cudaPointerGetAttributes(&target, to);
    if (kind == cudaMemcpyDeviceToHost && target.type == cudaMemoryTypeHost) {
      std::lock_guard<std::mutex> guard(blocks_lock);
      in_flight.emplace_back(to, std::string(static_cast<const char*>(from), size));
      return;
    }
    land_copies();
    memmove(to, from, size);
  });
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  cudaError_t error = cudaMemcpyAsync(to, from, size, kind, nullptr);
  return error ? error : wait(mock_state.stream_waits);
}
cudaError_t cudaMemcpyPeerAsync(void* to, int, const void* from, int, size_t size, cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
}
cudaError_t cudaMemset(void* to, int value, size_t size) {
  return in_context([&] { memset(to, value, size); });
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t) { return cudaMemset(to, value, size); }

// Streams and events. All other work is done by the time that it is queued.

cudaError_t cudaDeviceSynchronize() { return wait(mock_state.device_waits); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return wait(mock_state.stream_waits); }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return wait(mock_state.stream_waits); }
cudaError_t cudaStreamQuery(cudaStream_t) { return in_context(land_copies); }
cudaError_t cudaEventQuery(cudaEvent_t) { return in_context(land_copies); }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return use_context(); }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return use_context(); }
cudaError_t cudaEventRecordWithFlags(cudaEvent_t, cudaStream_t, unsigned) { return use_context(); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return new_handle(stream); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) { return new_handle(stream); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return new_handle(event); }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaStreamGetPriority(cudaStream_t, int* priority) { return answer(priority, 0); }
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  return answer(greatest, -5);
}

// Graphs.

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  capture = {stream, capture.number + 1, false};
  return cudaSuccess;
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return in_context([&] { *status = status_of(stream); });
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* number,
                                     cudaGraph_t* graph, const cudaGraphNode_t**, const cudaGraphEdgeData**, size_t* count) {
  answer(number, capture.number);
  answer(graph, reinterpret_cast<cudaGraph_t>(&capture));
  answer(count, size_t{0});
  return answer(status, status_of(stream));
}
cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  capture.stream = nullptr;
  *graph = reinterpret_cast<cudaGraph_t>(&capture);
  return capture.is_ruined ? fail(cudaErrorStreamCaptureInvalidated) : cudaSuccess;
}
cudaError_t cudaGraphGetNodes(cudaGraph_t, cudaGraphNode_t*, size_t* count) { return answer(count, size_t{1}); }
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t, unsigned long long) { return new_handle(made); }
cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t) { return launch(); }
cudaError_t cudaGraphDestroy(cudaGraph_t) { return cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t) { return cudaSuccess; }

// The little that torch asks of the driver itself. This library goes by the driver's name too.

EXPORT int cuInit() { return 0; }
EXPORT int cuCtxGetCurrent(void** context) { return new_handle(context); }
EXPORT int cuModuleLoadData(void** module) { return new_handle(module); }
EXPORT int cuModuleGetFunction(void** function) { return new_handle(function); }
EXPORT int cuLaunchKernel() { return launch(); }
EXPORT int cuGetErrorString(int, const char** text) { return answer(text, static_cast<const char*>("mock error")); }
EXPORT int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* is_active) {
  *flags = 0;
  return answer(is_active, int(mock_state.has_context[device]));
}
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult* result) {
  bool is_ours = !strcmp(name, "cuDevicePrimaryCtxGetState");
  *function = is_ours ? reinterpret_cast<void*>(cuDevicePrimaryCtxGetState) : reinterpret_cast<void*>(succeed);
  return answer(result, cudaDriverEntryPointSuccess);
}
