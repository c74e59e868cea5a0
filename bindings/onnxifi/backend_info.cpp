// What onnxGetBackendInfo answers.
#include "bindings/onnxifi/backend_info.h"

#include <fmt/format.h>

#include "bindings/onnxifi/compatibility.h"
#include "compiler/importer/operator_table.h"
#include "dfp-format/platform/machine.h"
#include "mxflow/version.h"
#include "runtime/devices/cpu/cpu_device.h"

namespace mxflow::onnxifi {
namespace {

std::string number(uint64_t value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }
std::string text(std::string_view value) { return std::string(value) + '\0'; }

std::string ir_versions() {
  std::string list = std::to_string(kOldestIrVersion);
  for (int64_t version = kOldestIrVersion + 1; version <= kNewestIrVersion; ++version) {
    list += ' ' + std::to_string(version);
  }
  return list;
}

}  // namespace

std::string backend_info(onnxBackendInfo kind) {
  switch (kind) {
    case ONNXIFI_BACKEND_ONNXIFI_VERSION:
      return number(uint64_t{1} << 32);
    case ONNXIFI_BACKEND_NAME:
    case ONNXIFI_BACKEND_VENDOR:
      return text("mxflow");
    case ONNXIFI_BACKEND_VERSION:
      return text(version());
    case ONNXIFI_BACKEND_EXTENSIONS:
      return text("");
    case ONNXIFI_BACKEND_DEVICE:
      return text(fmt::format("CPU ({})", name_of(runtime::cpu::chosen_isa())));
    case ONNXIFI_BACKEND_DEVICE_TYPE:
      return number(ONNXIFI_DEVICE_TYPE_CPU);
    case ONNXIFI_BACKEND_ONNX_IR_VERSION:
      return text(ir_versions());
    case ONNXIFI_BACKEND_OPSET_VERSION:
      return text(fmt::format("ai.onnx:{}", importer::kNewestOpset));
    case ONNXIFI_BACKEND_CAPABILITIES:
      return number(ONNXIFI_CAPABILITY_THREAD_SAFE | ONNXIFI_CAPABILITY_SYMBOLIC_BATCH_SIZE |
                    ONNXIFI_CAPABILITY_SYMBOLIC_SIZE_TENSORS);
    // CPU memory and events, which every backend has, take no bit.
    case ONNXIFI_BACKEND_INIT_PROPERTIES:
    case ONNXIFI_BACKEND_GRAPH_INIT_PROPERTIES:
    case ONNXIFI_BACKEND_MEMORY_TYPES:
    case ONNXIFI_BACKEND_SYNCHRONIZATION_TYPES:
      return number(0);
    case ONNXIFI_BACKEND_MEMORY_SIZE:
    case ONNXIFI_BACKEND_MAX_GRAPH_SIZE:
      return number(platform::physical_memory());
    case ONNXIFI_BACKEND_MAX_GRAPH_COUNT:
      return number(UINT64_MAX);
    default:
      throw Refusal{ONNXIFI_STATUS_UNSUPPORTED_ATTRIBUTE};
  }
}

}  // namespace mxflow::onnxifi
