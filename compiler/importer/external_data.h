// The files beside a model that hold its tensors' bytes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/importer/model_file.h"

namespace mxflow::importer {

// Models come from strangers, so a location never reaches outside the model's folder, by any path or link.
// A model that is itself a link, as in a hub's cache, also has the folder or the store of blobs that it leads to.
class ExternalData {
 public:
  using Lent = std::map<std::string, std::span<const std::byte>>;

  // For a model that is no file, and so has none but what is lent. That must outlive the tensors too.
  ExternalData() = default;
  explicit ExternalData(const Lent& lent) : lent_(&lent) {}
  // `on_location` is as CompileOptions::on_external_data.
  explicit ExternalData(const std::string& model_path, std::function<void(const std::string&)> on_location = {});

  // `entries` are ONNX's: "location", and optionally "offset" and "length". Checks the size before it allocates.
  Tensor read(const dfp::TensorType& type, const std::map<std::string, std::string>& entries);

  // Those read so far.
  std::vector<std::string> files() const;

  // The model's own, which has the elements that were not parsed. It may be null.
  const ModelFile* model_file = nullptr;

 private:
  std::string resolve(const std::string& location) const;

  const Lent* lent_ = nullptr;
  std::optional<std::string> model_path_;
  std::function<void(const std::string&)> on_location_;
  std::map<std::string, std::string> resolved_;  // By location.
};

}  // namespace mxflow::importer
