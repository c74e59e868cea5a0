// What a loaded Program holds.
#pragma once

#include <map>
#include <mutex>

#include "dfp-format/graph/program.h"
#include "mxflow/runtime.h"
#include "runtime/devices/mxa/vendor_dfp.h"

namespace mxflow::runtime {

class Executable;

struct Contents {
  dfp::Program program;  // Empty beside a vendor's DFP.
  std::optional<VendorDfp> vendor;
  std::vector<ModelInfo> infos;

  // What living sessions have prepared, by model and Device::sharing_key. The mutex is held while one prepares.
  mutable std::mutex mutex;
  mutable std::map<std::pair<size_t, std::string>, std::weak_ptr<const Executable>> executables;

  static const Contents& of(const Program& program) { return *program.contents_; }
  size_t model_count() const { return vendor ? vendor->models.size() : infos.size(); }
  // Throws unless there is such a model.
  void require_model(size_t model) const;
  // Whether the first model computes with values of 16 bits or fewer, on some device.
  bool rounds_values() const;
};

}  // namespace mxflow::runtime
