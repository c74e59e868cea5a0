// Opening a DFP's models on the device that the SDK's arguments choose.
#include <cstdlib>

#include "bindings/memryx/model.h"
#include "memx/accl/MxAcclBase.h"
#include "mxflow/report.h"

namespace mxflow::memryx {
namespace {

// To fill a module's pipeline.
constexpr int kStreamsForModule = 3;

// What follows "mxa" or "sim" in the device's name. The simulator has no fixed number of modules.
std::string module_list(const std::string& family, const std::vector<int>& ids, bool local_mode) {
  if (ids == std::vector{-1}) return family == "mxa" ? ":all" : "";
  if (ids == std::vector{0} && !local_mode) return "";
  std::string list;
  for (auto id = ids.begin(); id != ids.end(); ++id) {
    if (std::find(ids.begin(), id, *id) == id) list += (list.empty() ? ':' : ',') + std::to_string(*id);
  }
  return list;
}

Session open_model(const Program& program, size_t model, const std::vector<int>& ids, bool local_mode) {
  if (ids.empty() || (ids != std::vector{-1} && std::ranges::min(ids) < 0)) {
    refuse("the device ids must be numbers from 0, or {-1} for all");
  }
  const char* named = std::getenv("MXFLOW_DEVICE");
  std::string device = named != nullptr && *named != '\0' ? named : "auto";
  if (!device.starts_with("mxa") && !device.starts_with("sim")) {
    Session session(program, {.device = device, .model = model});
    if (session.device() != "mxa") return session;
    device = "mxa";
  }
  const std::string family = device.substr(0, 3);
  const std::string modules = module_list(family, ids, local_mode);
  if (device == family) device += modules;
  if (!modules.empty() && device != family + modules) {
    refuse("MXFLOW_DEVICE is '", device, "', and the device ids name ", family, modules);
  }
  if (device.ends_with(":all")) device = Session(program, {.device = device, .model = model}).device();
  const int count = 1 + static_cast<int>(std::ranges::count(device, ','));
  return Session(program, {.device = device, .model = model, .streams = kStreamsForModule * count});
}

}  // namespace

template <class Program>
void MxAcclBase::open(const Program& program, const std::string& file_stem, const std::vector<int>& device_ids,
                      std::array<bool, 2> use_model_shape, bool local_mode) {
  if (is_ready()) refuse("it has a DFP already");
  if (program.is_vendor_dfp()) refuse("a DFP from MemryX's own compiler needs MemryX's MxAccl, or an mxflow::Session");
  std::vector<std::shared_ptr<Model>> models;
  models.reserve(program.models().size());
  for (size_t index = 0; index < program.models().size(); ++index) {
    models.push_back(
        std::make_shared<Model>(open_model(program, index, device_ids, local_mode), index, file_stem, use_model_shape));
  }
  chips_ = static_cast<int>(report_on(program).chips.size());
  models_ = std::move(models);
}

MxAcclBase::MxAcclBase(const std::filesystem::path& dfp, const std::vector<int>& device_ids,
                       std::array<bool, 2> use_model_shape, bool local_mode, SchedulerOptions /*scheduler*/,
                       ClientOptions /*client*/, const std::string& /*server*/, unsigned /*port*/,
                       bool /*ignore_server*/) {
  open(Program::load(dfp), dfp.stem(), device_ids, use_model_shape, local_mode);
}

MxAcclBase::MxAcclBase(const uint8_t* dfp, size_t size, const std::vector<int>& device_ids,
                       std::array<bool, 2> use_model_shape, bool local_mode, SchedulerOptions /*scheduler*/,
                       ClientOptions /*client*/, const std::string& /*server*/, unsigned /*port*/,
                       bool /*ignore_server*/) {
  if (dfp == nullptr) refuse("the DFP's bytes are null");
  open(Program::borrow(std::as_bytes(std::span(dfp, size))), "", device_ids, use_model_shape, local_mode);
}

MxAcclBase::MxAcclBase() = default;
MxAcclBase::~MxAcclBase() = default;

int MxAcclBase::connect_dfp(const std::filesystem::path& dfp, int group_id) {
  return connect_dfp(dfp, std::vector{group_id});
}

int MxAcclBase::connect_dfp(const std::filesystem::path& dfp, const std::vector<int>& device_ids) {
  open(Program::load(dfp), dfp.stem(), device_ids, {false, false}, false);
  return 0;
}

Model& MxAcclBase::model(int model_id) const {
  if (model_id < 0 || model_id >= get_num_models()) {
    refuse("there is no model ", std::to_string(model_id), ": it has ", std::to_string(get_num_models()));
  }
  return *models_[model_id];
}

MxModelInfo MxAcclBase::get_model_info(int model_id) const { return model(model_id).info(); }
MxModelInfo MxAcclBase::get_pre_model_info(int model_id) const { return model(model_id).info(End::kPre); }
MxModelInfo MxAcclBase::get_post_model_info(int model_id) const { return model(model_id).info(End::kPost); }

void MxAcclBase::connect_pre_model(const std::filesystem::path& path, int model_id) {
  model(model_id).attach(path, End::kPre, {});
}

void MxAcclBase::connect_post_model(const std::filesystem::path& path, int model_id,
                                    const std::vector<size_t>& most_sizes) {
  model(model_id).attach(path, End::kPost, most_sizes);
}

}  // namespace mxflow::memryx
