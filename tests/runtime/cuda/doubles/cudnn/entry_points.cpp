// The functions of the double of cuDNN: handles, the life of descriptors, and running a plan.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <string>

#include "tests/runtime/cuda/doubles/cudnn/arithmetic.h"
#include "tests/runtime/cuda/doubles/cudnn/engines.h"
#include "tests/runtime/cuda/doubles/device.h"

struct cudnnContext {
  int device = 0;
  CUstream stream = nullptr;
  std::atomic<bool> is_busy = false;
};

namespace cudnn_double {
namespace {

using cuda_double::breach;

// What the caller holds.
struct Slot {
  Descriptor descriptor;
  std::atomic<bool> is_busy = false;
};

// The objects that are alive, which are counted under a name.
template <class Object>
class Registry {
 public:
  explicit Registry(const char* name) : name_(name) {}

  Object* add() {
    const auto object = std::make_shared<Object>();
    cuda_double::count(name_);
    const std::scoped_lock lock(mutex_);
    objects_.emplace(object.get(), object);
    return object.get();
  }

  std::shared_ptr<Object> find(const char* call, const void* address) {
    const std::scoped_lock lock(mutex_);
    const auto found = objects_.find(address);
    if (found == objects_.end()) breach(call, std::string("that is none of the live ") + name_);
    return found->second;
  }

  void remove(const char* call, const void* address) {
    if (find(call, address)->is_busy) breach(call, "another thread is using it");
    cuda_double::count(name_, -1);
    const std::scoped_lock lock(mutex_);
    objects_.erase(address);
  }

 private:
  const char* name_;
  std::mutex mutex_;
  std::map<const void*, std::shared_ptr<Object>> objects_;
};

// Never destroyed, since other libraries' destructors may still call.
Registry<cudnnContext>& handles() {
  static auto* const registry = new Registry<cudnnContext>("cudnn handles");
  return *registry;
}

Registry<Slot>& slots() {
  static auto* const registry = new Registry<Slot>("cudnn descriptors");
  return *registry;
}

// For what only one thread may use at a time.
class Turn {
 public:
  Turn(const char* call, std::atomic<bool>& is_busy, const char* what) : is_busy_(is_busy) {
    if (is_busy.exchange(true)) breach(call, std::string("two threads use one ") + what);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { is_busy_ = false; }

 private:
  std::atomic<bool>& is_busy_;
};

std::shared_ptr<cudnnContext> current_handle(const char* call, const void* address) {
  std::shared_ptr<cudnnContext> handle = handles().find(call, address);
  if (handle->device != cuda_double::require_context(call)) breach(call, "the handle is another device's");
  return handle;
}

Descriptor& descriptor_at(const char* call, const void* address, bool is_final) {
  Descriptor& descriptor = slots().find(call, address)->descriptor;
  if (descriptor.is_final != is_final)
    breach(call, is_final ? "a descriptor is not finalized" : "a descriptor is finalized already");
  return descriptor;
}

bool compiles(const Engine& engine) {
  return std::ranges::count(engine.behavior, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
}

cudnnStatus_t finalize_plan(const char* call, Descriptor& plan) {
  const auto handle = current_handle(call, plan.one<void*>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE));
  const Turn turn(call, handle->is_busy, "handle");
  const Descriptor& configuration = plan.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  if (configuration.engine->use == Engine::kHasNoPlan) return CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
  plan.engine = configuration.engine;
  plan.graph = configuration.graph;
  if (compiles(*plan.engine)) cuda_double::count("cudnn compilations");
  return CUDNN_STATUS_SUCCESS;
}

template <class Value>
int64_t give(const std::vector<Value>& values, int64_t room, void* target) {
  std::copy_n(values.begin(), std::min(room, std::ssize(values)), static_cast<Value*>(target));
  return std::ssize(values);
}

// Fills the caller's fresh descriptors. Like the real heuristics, it promises more than it then gives.
int64_t give_engines(const char* call, const Attribute& rule, const std::vector<const Engine*>& engines,
                     const Part& graph, int64_t room, void* targets) {
  if (room == 0) return std::ssize(engines) + (rule.name == CUDNN_ATTR_ENGINEHEUR_RESULTS ? 2 : 0);
  for (int64_t i = 0; i < room; ++i) {
    Descriptor& target = descriptor_at(call, static_cast<void**>(targets)[i], false);
    if (target.kind != rule.kinds.front()) breach(call, "a descriptor to fill is of the wrong kind");
    if (i >= std::ssize(engines)) continue;
    target.engine = engines[i];
    target.graph = graph;
    target.is_final = true;
  }
  return std::min(room, std::ssize(engines));
}

// The tensors and the workspace of one run.
struct Binding {
  std::map<int64_t, void*> addresses;
  std::map<int64_t, float> scalars;  // Passed by value, and so read during the call.
  std::vector<cuda_double::Range> ranges;
};

void require_apart(const char* call, const cuda_double::Range& written, const std::vector<cuda_double::Range>& others) {
  const auto start = reinterpret_cast<uintptr_t>(written.address);
  for (const cuda_double::Range& other : others) {
    const auto other_start = reinterpret_cast<uintptr_t>(other.address);
    if (std::max(start, other_start) < std::min(start + written.bytes, other_start + other.bytes)) {
      breach(call, std::string(written.name) + " overlaps " + other.name);
    }
  }
}

Binding bind_tensors(const char* call, const Descriptor& plan, const Descriptor& pack) {
  const Sizes ids = pack.all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const std::vector<void*> pointers = pack.all<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  const int64_t result_id = id_of(result_of(*plan.graph->parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).back()));
  Binding binding;
  cuda_double::Range result{};
  for (const auto& [id, tensor] : tensors_of(*plan.graph)) {
    if (tensor->flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) continue;
    if (std::ranges::count(ids, id) != 1) breach(call, "the pack must have tensor " + std::to_string(id) + " once");
    void* const pointer = pointers[std::ranges::find(ids, id) - ids.begin()];
    if (pointer == nullptr ||
        reinterpret_cast<uintptr_t>(pointer) % tensor->one(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) != 0) {
      breach(call, "tensor " + std::to_string(id) + " is null or not aligned as promised");
    }
    if (tensor->flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) {
      binding.scalars[id] = *static_cast<const float*>(pointer);
      continue;
    }
    binding.addresses[id] = pointer;
    if (id == result_id) {
      result = {"the result", pointer, bytes_of(*tensor)};
    } else {
      binding.ranges.push_back({"an input", pointer, bytes_of(*tensor)});
    }
  }
  if (ids.size() != binding.addresses.size() + binding.scalars.size()) breach(call, "the pack has a tensor too many");
  const cuda_double::Range workspace = {"the workspace", pack.one<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE),
                                        static_cast<size_t>(plan.engine->workspace_bytes)};
  if (reinterpret_cast<uintptr_t>(workspace.address) % 128 != 0) breach(call, "the workspace is not aligned");
  for (const cuda_double::Range& written : {result, workspace}) {
    require_apart(call, written, binding.ranges);
    binding.ranges.push_back(written);
  }
  return binding;
}

}  // namespace
}  // namespace cudnn_double

using namespace cudnn_double;

size_t cudnnGetVersion() { return CUDNN_VERSION; }

size_t cudnnGetCudartVersion() { return CUDART_VERSION; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_SUCCESS ? "CUDNN_STATUS_SUCCESS" : "CUDNN_STATUS_OF_THE_DOUBLE";
}

void cudnnGetLastErrorString(char* message, size_t max_size) {
  std::snprintf(message, max_size, "a test asked for it");
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  if (const int status = cuda_double::enter(__func__)) return static_cast<cudnnStatus_t>(status);
  const int device = cuda_double::require_context(__func__);
  cuda_double::require_no_capture(__func__);
  *handle = handles().add();
  (*handle)->device = device;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  if (const int status = cuda_double::enter(__func__)) return static_cast<cudnnStatus_t>(status);
  current_handle(__func__, handle);
  cuda_double::require_no_capture(__func__);
  handles().remove(__func__, handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  if (const int status = cuda_double::enter(__func__)) return static_cast<cudnnStatus_t>(status);
  const Turn turn(__func__, current_handle(__func__, handle)->is_busy, "handle");
  handle->stream = streamId;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t* descriptor) {
  if (const int status = cuda_double::enter(__func__)) return static_cast<cudnnStatus_t>(status);
  Slot* const slot = slots().add();
  slot->descriptor.kind = descriptorType;
  *descriptor = slot;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  if (const int status = cuda_double::enter(__func__)) return static_cast<cudnnStatus_t>(status);
  slots().remove(__func__, descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType, int64_t elementCount,
                                       const void* arrayOfElements) {
  if (const int status = cuda_double::enter(__func__)) return static_cast<cudnnStatus_t>(status);
  Descriptor& target = descriptor_at(__func__, descriptor, false);
  const Attribute& rule = attribute(__func__, target.kind, attributeName, attributeType);
  if (rule.use == Attribute::kReadOnly) breach(__func__, "the attribute can only be read");
  if (elementCount < 1 || elementCount > rule.most || arrayOfElements == nullptr)
    breach(__func__, "the number of values is wrong");
  if (attributeType != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    const auto* bytes = static_cast<const std::byte*>(arrayOfElements);
    target.values[attributeName].assign(bytes, bytes + elementCount * size_of(attributeType));
    if (attributeType == CUDNN_TYPE_HANDLE) current_handle(__func__, target.one<void*>(attributeName));
    return CUDNN_STATUS_SUCCESS;
  }
  std::vector<Part> parts;
  for (int64_t i = 0; i < elementCount; ++i) {
    const Descriptor& part = descriptor_at(__func__, static_cast<void* const*>(arrayOfElements)[i], true);
    if (std::ranges::count(rule.kinds, part.kind) == 0) breach(__func__, "a descriptor is of the wrong kind");
    parts.push_back(std::make_shared<Descriptor>(part));
  }
  target.parts[attributeName] = std::move(parts);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  if (const int status = cuda_double::enter(__func__)) return static_cast<cudnnStatus_t>(status);
  Descriptor& target = descriptor_at(__func__, descriptor, false);
  validate(target);
  if (target.kind == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) cuda_double::count("cudnn graphs");
  const cudnnStatus_t status =
      target.kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR ? finalize_plan(__func__, target) : CUDNN_STATUS_SUCCESS;
  target.is_final = status == CUDNN_STATUS_SUCCESS;
  return status;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType, int64_t requestedElementCount,
                                       int64_t* elementCount, void* arrayOfElements) {
  if (const int status = cuda_double::enter(__func__)) return static_cast<cudnnStatus_t>(status);
  const Descriptor& source = descriptor_at(__func__, descriptor, true);
  const Attribute& rule = attribute(__func__, source.kind, attributeName, attributeType);
  const int64_t room = requestedElementCount;
  if (room < 0 || (room > 0 && arrayOfElements == nullptr)) breach(__func__, "there is no room for the values");
  switch (attributeName) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS: {
      const Part& graph = source.parts.at(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).front();
      const auto mode = source.one<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE);
      *elementCount = give_engines(__func__, rule, engines_for(*graph, mode), graph, room, arrayOfElements);
      break;
    }
    case CUDNN_ATTR_ENGINECFG_ENGINE:
      *elementCount = give_engines(__func__, rule, {source.engine}, source.graph, room, arrayOfElements);
      break;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
      *elementCount = give(source.engine->numerics, room, arrayOfElements);
      break;
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
      *elementCount = give(source.engine->behavior, room, arrayOfElements);
      break;
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
      *elementCount = give(Sizes{source.engine->workspace_bytes}, room, arrayOfElements);
      break;
    default:
      breach(__func__, "the double does not give that attribute");
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
  const char* const call = __func__;
  if (const int status = cuda_double::enter(call)) return static_cast<cudnnStatus_t>(status);
  const std::weak_ptr<cudnnContext> live_handle = current_handle(call, handle);
  const std::weak_ptr<Slot> live_plan = slots().find(call, executionPlan);
  const Turn handle_turn(call, handle->is_busy, "handle");
  const Turn plan_turn(call, live_plan.lock()->is_busy, "plan");
  const Descriptor& plan = descriptor_at(call, executionPlan, true);
  const Descriptor& pack = descriptor_at(call, variantPack, true);
  if (plan.kind != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR || pack.kind != CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR) {
    breach(call, "it takes a plan and a pack");
  }
  current_handle(call, plan.one<void*>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE));
  const Engine* const engine = plan.engine;
  if (engine->use == Engine::kForbidden) breach(call, std::string("mxflow must not choose ") + engine->name);
  if (handle->stream == nullptr) breach(call, "the handle was given no stream");

  const Binding binding = bind_tensors(call, plan, pack);
  const bool is_captured = cuda_double::is_capturing(call, handle->stream);
  cuda_double::enqueue(call, handle->stream, binding.ranges, [=, graph = plan.graph] {
    if (compiles(*engine) && live_plan.expired()) breach(call, "the plan, which owns the kernel, went before it ran");
    if (is_captured && live_handle.expired()) breach(call, "the handle went before a graph that uses its memory");
    std::map<int64_t, float> scalars = binding.scalars;
    std::map<int64_t, void*> memory;
    for (auto& [id, scalar] : scalars) memory[id] = &scalar;
    for (const auto& [id, address] : binding.addresses) memory[id] = cuda_double::contents(address);
    const cuda_double::Range& workspace = binding.ranges.back();
    if (workspace.bytes > 0) std::memset(cuda_double::contents(workspace.address), 0xff, workspace.bytes);
    evaluate(*graph, memory, std::ranges::count(engine->numerics, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0);
    cuda_double::count(engine->name);
  });
  return CUDNN_STATUS_SUCCESS;
}
