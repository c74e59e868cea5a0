// The calls of an accelerator's driver library. Each returns 0 for success.
//
// `group` is a module of chips, `model` a context number below 32, and `flow` a port. A timeout is in milliseconds, and
// 0 waits forever. A call that times out has moved nothing, and may be repeated.
#pragma once

#include <cstdint>

#include "mxflow/export.h"

namespace mxflow::mxa {

inline constexpr int kMostContexts = 32;

// The bits of a download's `type`.
inline constexpr int32_t kDownloadWeights = 1;
inline constexpr int32_t kDownloadConfiguration = 2;
inline constexpr int32_t kDownloadFromMemory = 0x80;  // `path` is the program itself.

// The statuses that a caller must tell apart.
inline constexpr uint32_t kModuleInUse = 0x12000002;
inline constexpr uint32_t kOutputTimeout = 0x1300001D;
inline constexpr uint32_t kInputTimeout = 0x13000022;
inline constexpr int32_t kLongestTimeout = INT32_MAX / 100 - 1;

// Features, and their values.
inline constexpr int kGetInterface = 16;  // A uint64_t, whose lowest byte is the kind of link.
inline constexpr uint64_t kPcie = 2;
inline constexpr int kSetFrequency = 1;
inline constexpr int kSetVoltage = 2;
inline constexpr int kSetInputTrigger = 8;
inline constexpr uint16_t kHostTriggers = 1;

}  // namespace mxflow::mxa

extern "C" {

// Those of MemryX's libmemx.so.
MXFLOW_API uint32_t memx_operation_get_device_count(void* count);  // An int.
MXFLOW_API uint32_t memx_lock(uint8_t group);
MXFLOW_API uint32_t memx_trylock(uint8_t group);
MXFLOW_API uint32_t memx_unlock(uint8_t group);
MXFLOW_API uint32_t memx_get_total_chip_count(uint8_t group, uint8_t* count);
MXFLOW_API uint32_t memx_config_mpu_group(uint8_t group, uint8_t config);
MXFLOW_API uint32_t memx_open(uint8_t model, uint8_t group, float chip_generation);
MXFLOW_API uint32_t memx_download_model(uint8_t model, const char* path, uint8_t model_index, int32_t type);
MXFLOW_API uint32_t memx_get_ifmap_size(uint8_t model, uint8_t flow, int32_t* height, int32_t* width, int32_t* z,
                                        int32_t* channels, int32_t* format);
MXFLOW_API uint32_t memx_get_ofmap_size(uint8_t model, uint8_t flow, int32_t* height, int32_t* width, int32_t* z,
                                        int32_t* channels, int32_t* format);
MXFLOW_API uint32_t memx_get_ofmap_hpoc(uint8_t model, uint8_t flow, int32_t* size, int32_t** indexes);
MXFLOW_API uint32_t memx_set_stream_enable(uint8_t model, int32_t wait);
MXFLOW_API uint32_t memx_set_stream_disable(uint8_t model, int32_t wait);
MXFLOW_API uint32_t memx_set_ifmap_queue_size(uint8_t model, int32_t size);
MXFLOW_API uint32_t memx_set_ofmap_queue_size(uint8_t model, int32_t size);
MXFLOW_API uint32_t memx_stream_ifmap(uint8_t model, uint8_t flow, void* data, int32_t timeout);
MXFLOW_API uint32_t memx_stream_ofmap(uint8_t model, uint8_t flow, void* data, int32_t timeout);
MXFLOW_API uint32_t memx_close(uint8_t model);
// Its older versions lack these. The last has memx_close throw away the frames that were not received.
MXFLOW_API uint32_t memx_get_feature(uint8_t group, uint8_t chip, int feature, void* value);
MXFLOW_API uint32_t memx_set_feature(uint8_t group, uint8_t chip, int feature, uint16_t value);
MXFLOW_API uint32_t memx_set_abort_read(uint8_t model);

// Succeeds if the driver runs mxflow's device images of that format version. One that lacks it is never sent one.
MXFLOW_API uint32_t mxflow_accepts_image(uint16_t major, uint16_t minor);
// These two are optional. The first says why this thread's last call failed. The second, called before the download,
// tells a driver that computes on the host how many threads it may use, and the session's Limits.
MXFLOW_API const char* mxflow_last_error();
MXFLOW_API uint32_t mxflow_set_resources(uint8_t model, int32_t threads, uint64_t max_memory, int64_t timeout_ms);
}
