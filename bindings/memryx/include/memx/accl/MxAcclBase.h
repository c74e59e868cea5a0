// What MxAccl and MxAcclMT share: a DFP's models on a device. Failures are thrown as std::runtime_error.
//
// The classes are in mxflow's namespace, and MemryX's names are aliases, so no symbol is also one of the SDK's.
#pragma once

// Programs for the SDK count on its headers for all of these.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <filesystem>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <queue>
#include <shared_mutex>
#include <thread>
#include <unordered_map>

#include "memx/accl/messages.h"
#include "memx/accl/utils/featureMap.h"
#include "memx/accl/utils/fifo_queue.h"

namespace mxflow::memryx {

class Model;

// The device is the one that MXFLOW_DEVICE names, or else "auto". `device_ids` are the accelerator's modules, and {-1}
// is all of them. {0} takes any module that is free, unless `local_mode` is set.
class __attribute__((visibility("default"))) MxAcclBase {
 public:
  MxAcclBase(const std::filesystem::path& dfp, const std::vector<int>& device_ids = {0},
             std::array<bool, 2> use_model_shape = {true, true}, bool local_mode = false,
             MX::RPC::SchedulerOptions scheduler = {}, MX::RPC::ClientOptions client = {},
             const std::string& server = "", unsigned port = 0, bool ignore_server = false);
  // The bytes are read only during the call.
  MxAcclBase(const uint8_t* dfp, size_t size, const std::vector<int>& device_ids = {0},
             std::array<bool, 2> use_model_shape = {true, true}, bool local_mode = false,
             MX::RPC::SchedulerOptions scheduler = {}, MX::RPC::ClientOptions client = {},
             const std::string& server = "", unsigned port = 0, bool ignore_server = false);
  // As in SDK 1, where data has its channels last, and `connect_dfp` follows once. That returns 0.
  MxAcclBase();
  int connect_dfp(const std::filesystem::path& dfp, int group_id = 0);
  int connect_dfp(const std::filesystem::path& dfp, const std::vector<int>& device_ids);
  MxAcclBase(const MxAcclBase&) = delete;
  MxAcclBase& operator=(const MxAcclBase&) = delete;

  bool is_ready() const { return !models_.empty(); }
  int get_num_models() const { return static_cast<int>(models_.size()); }
  // 0 if it is not mapped onto the accelerator.
  int get_dfp_num_chips() const { return chips_; }
  MxModelInfo get_model_info(int model_id = 0) const;
  MxModelInfo get_pre_model_info(int model_id = 0) const;
  MxModelInfo get_post_model_info(int model_id = 0) const;

  // Each comes once, before the model's first frame. The ports that it leaves alone follow its own.
  void connect_pre_model(const std::filesystem::path& path, int model_id = 0);
  // `most_sizes` bounds the outputs whose sizes only running can tell.
  void connect_post_model(const std::filesystem::path& path, int model_id = 0,
                          const std::vector<size_t>& most_sizes = {});

  // The devices that run mxflow's programs have no sensors and no clock to set, and these answer as the SDK does then.
  bool can_get_power_consumption(int /*device_id*/ = 0) const { return false; }
  float get_power(int /*device_id*/ = 0) const { return -1; }
  float get_max_temperature(int /*device_id*/ = 0) const { return -1; }
  std::vector<float> get_chip_temperatures(int /*device_id*/ = 0) const { return {}; }
  bool set_operating_frequency(int /*device_id*/, MX::Types::MxFrequencyOption /*option*/ = {}) const { return false; }
  // It has no effect.
  void set_parallel_fmap_convert(int /*threads*/, int /*model_id*/ = 0) const {}

 protected:
  ~MxAcclBase();
  Model& model(int model_id) const;

 private:
  template <class Program>
  void open(const Program& program, const std::string& file_stem, const std::vector<int>& device_ids,
            std::array<bool, 2> use_model_shape, bool local_mode);

  std::vector<std::shared_ptr<Model>> models_;
  int chips_ = 0;
};

}  // namespace mxflow::memryx

namespace MX::Runtime {
using MxAcclBase = mxflow::memryx::MxAcclBase;
}

// They count on these too.
using namespace std;
using namespace MX::RPC;
using namespace MX::Utils;
