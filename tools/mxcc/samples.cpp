// Reading a folder of samples for calibration.
#include "tools/mxcc/samples.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "dfp-format/base/file.h"
#include "dfp-format/core/tensor_type.h"
#include "runtime/engine/plan/ports.h"
#include "tools/cli/console.h"
#include "tools/inputs/conversion.h"
#include "tools/inputs/inputs.h"
#include "tools/inputs/npy.h"
#include "tools/inputs/npz.h"

namespace mxflow::tools {
namespace {

// All are held in memory, and more would not move a range.
constexpr size_t kMostFiles = 500;

Sample from_npz(const std::string& path, const std::vector<Port>& ports) {
  NpzFile archive(path);
  Sample sample;
  for (const Port& port : ports) sample.push_back(archive.read(port.name, /*needs_name=*/ports.size() > 1));
  return sample;
}

// How many samples an array stacks, or 0 if it serves all. One that lacks the batch gets it. A folder's only file is
// taken apart even where the model could run it whole, or there would be no sample left to measure on.
int64_t fit(Tensor& array, const Port& port, bool is_only_file) {
  dfp::Ints shape = array.shape();
  const bool has_open_batch = port.shape && port.shape->size() > 1 && !port.shape->front().size;
  if (runtime::fits(port, shape)) return is_only_file && has_open_batch && shape[0] > 1 ? shape[0] : 0;
  shape.insert(shape.begin(), 1);
  if (runtime::fits(port, shape)) {
    array.resize(array.type(), shape);
    return 0;
  }
  shape.erase(shape.begin());
  const int64_t count = shape.empty() ? 0 : std::exchange(shape[0], 1);
  if (count > 1 && runtime::fits(port, shape)) return count;
  invalid("its shape is {}, but input {} is {}", dfp::to_string(array.shape()), quote(port.name), describe_type(port));
}

void add_samples(Sample arrays, const std::vector<Port>& ports, bool is_only_file, std::vector<Sample>& samples) {
  std::vector<int64_t> counts;
  for (size_t port = 0; port < ports.size(); ++port) {
    if (arrays[port].type() != ports[port].type) arrays[port] = convert(arrays[port], ports[port].type);
    counts.push_back(fit(arrays[port], ports[port], is_only_file));
    if (arrays[port].type() == ElementType::kFloat32 &&
        std::ranges::any_of(arrays[port].elements<float>(), [](float value) { return std::isnan(value); })) {
      invalid("it holds a NaN for input {}", quote(ports[port].name));
    }
  }
  const int64_t count = std::max<int64_t>(std::ranges::max(counts), 1);
  if (std::ranges::any_of(counts, [&](int64_t own) { return own != 0 && own != count; })) {
    invalid("its arrays stack different numbers of samples");
  }
  for (int64_t index = 0; index < count; ++index) {
    Sample& sample = samples.emplace_back();
    for (size_t port = 0; port < ports.size(); ++port) {
      dfp::Ints shape = arrays[port].shape();
      if (counts[port] > 0) shape[0] = 1;
      const size_t offset = counts[port] > 0 ? index * byte_size(ports[port].type, shape) : 0;
      sample.emplace_back(TensorView{ports[port].type, shape, arrays[port].bytes().data() + offset});
    }
  }
}

}  // namespace

std::vector<Sample> read_samples(const InputFolder& listed, const ModelInfo& model) {
  const std::vector<Port>& ports = model.inputs;
  if (ports.empty()) invalid("the model has no input to calibrate with");
  std::set<std::string> notes;
  if (!listed.skipped.empty()) notes.insert(describe_skipped(listed));
  const size_t count = std::min(listed.files.size(), kMostFiles);
  if (count < listed.files.size())
    notes.insert(fmt::format("taking {} of the {} files, evenly spread", count, listed.files.size()));
  std::vector<Sample> samples;
  for (size_t index = 0; index < count; ++index) {
    const std::string path = listed.path_of(index * listed.files.size() / count);
    Sample arrays;
    if (is_npz(path)) {
      arrays = from_npz(path, ports);
    } else if (ports.size() > 1) {
      invalid("{} can feed one input, but the model has {}; use .npz files with an array for each", quote(path),
              ports.size());
    } else if (is_npy(dfp::head_of(path))) {
      arrays.push_back(read_npy(path));
    } else {
      Inputs inputs(model, {.files = {ports[0].name + "=" + path}});
      arrays.emplace_back(inputs.frame(0)[0]->view());
      notes.insert(inputs.notes().begin(), inputs.notes().end());
    }
    with_context([&] { return quote(path); }, [&] { add_samples(std::move(arrays), ports, count == 1, samples); });
  }
  for (const std::string& message : notes) note(message);
  return samples;
}

}  // namespace mxflow::tools
