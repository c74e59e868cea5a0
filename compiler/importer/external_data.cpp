// The files beside a model that hold its tensors' bytes.
#include "compiler/importer/external_data.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <filesystem>

#include "dfp-format/base/file.h"
#include "dfp-format/base/file_kind.h"

namespace mxflow::importer {
namespace {

namespace fs = std::filesystem;

std::optional<uint64_t> number_in(const std::map<std::string, std::string>& entries, const std::string& key) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return std::nullopt;
  uint64_t number = 0;
  if (llvm::StringRef(entry->second).getAsInteger(10, number)) {
    invalid("the external data's {} is {}, which is not a count of bytes", key, quote(entry->second));
  }
  return number;
}

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) {
    invalid("cannot open the external data {}: {}; it must be copied along with the model", quote(path.string()),
            error.message());
  }
  return real;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

// The folder that holds a file of Hugging Face's cache as `blobs/HASH` or `blobs/XX/HASH`.
std::optional<fs::path> blob_store_of(const fs::path& file) {
  const fs::path folder = file.parent_path();
  const std::string name = folder.filename().string();
  const bool is_shard = name.size() == 2 && std::ranges::all_of(name, llvm::isHexDigit);
  const fs::path store = is_shard ? folder.parent_path() : folder;
  return store.filename() == "blobs" ? std::optional(store) : std::nullopt;
}

// A hub's cache links the model and its data from `folder` into one other folder; or each of them into
// `CACHE/REPOSITORY/blobs` or, if repositories may share it, into a shard of `CACHE/blobs`.
bool are_in_one_cache(const fs::path& folder, const fs::path& model, const fs::path& data) {
  if (model.parent_path() == data.parent_path()) return true;
  const std::optional<fs::path> model_store = blob_store_of(model);
  const std::optional<fs::path> data_store = blob_store_of(data);
  if (!model_store || !data_store) return false;
  const auto is_shared_beside = [&](const fs::path& shared_file, const fs::path& own_store) {
    const fs::path repository = own_store.parent_path();
    return lies_in(folder, repository) && shared_file.parent_path().parent_path() == repository.parent_path() / "blobs";
  };
  return model_store == data_store || is_shared_beside(data, *model_store) || is_shared_beside(model, *data_store);
}

// Of a tensor in data of `available` bytes, which must hold all of it.
uint64_t checked_offset(const dfp::TensorType& type, const std::map<std::string, std::string>& entries,
                        uint64_t available) {
  const uint64_t size = type.byte_size();
  const uint64_t offset = number_in(entries, "offset").value_or(0);
  // ONNX's own loader takes a length of 0 for one that is not given.
  const uint64_t length = number_in(entries, "length").value_or(0);
  if (length != 0 && length != size) {
    invalid("{} takes {} bytes, but its external data has {}", to_string(type), size, length);
  }
  if (offset > available || size > available - offset) {
    invalid("the external data {} is cut off: it has {} bytes, and {} are needed from offset {}",
            quote(entries.at("location")), available, size, offset);
  }
  return offset;
}

// Without a copy, unless the bytes need mending or are not aligned.
Tensor read_lent(const dfp::TensorType& type, std::span<const std::byte> bytes) {
  if (bytes.empty() || type.element == ElementType::kBool ||
      reinterpret_cast<uintptr_t>(bytes.data()) % dfp::size_of(type.element) != 0) {
    Tensor copy(TensorView{type.element, type.sizes(), bytes.data()});
    dfp::normalize_bools(copy);
    return copy;
  }
  // Nothing writes to a constant.
  Tensor tensor = Tensor::borrow({const_cast<std::byte*>(bytes.data()), bytes.size()});
  tensor.resize(type.element, type.sizes());
  return tensor;
}

}  // namespace

ExternalData::ExternalData(const std::string& model_path, std::function<void(const std::string&)> on_location)
    : model_path_(model_path), on_location_(std::move(on_location)) {}

std::string ExternalData::resolve(const std::string& location) const {
  if (!model_path_) unsupported("external data needs the model's folder; compile the model from its file");
  const auto refuse = [&] { invalid("the external data {} lies outside the model's folder", quote(location)); };
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.has_root_path() || *relative.begin() == "..") refuse();
  const fs::path folder = fs::path(*model_path_).has_parent_path() ? fs::path(*model_path_).parent_path() : ".";
  const fs::path file = real_path(folder / relative);
  if (!lies_in(file, real_path(folder)) && !are_in_one_cache(real_path(folder), real_path(*model_path_), file))
    refuse();
  if (const std::string head = dfp::InputFile(file.string()).head(dfp::kFileHeadSize); dfp::is_lfs_pointer(head)) {
    invalid("the external data {} is {}", quote(location), dfp::identify_file(head));
  }
  return file.string();
}

Tensor ExternalData::read(const dfp::TensorType& type, const std::map<std::string, std::string>& entries) {
  const auto named = entries.find("location");
  if (named == entries.end() || named->second.empty() || named->second.find('\0') != std::string::npos) {
    invalid("its external data has no usable location");
  }
  const std::string& location = named->second;
  if (lent_ != nullptr && lent_->contains(location)) {
    const std::span<const std::byte> data = lent_->at(location);
    return read_lent(type, data.subspan(checked_offset(type, entries, data.size()), type.byte_size()));
  }
  if (!resolved_.contains(location)) {
    resolved_.emplace(location, resolve(location));
    if (on_location_) on_location_(location);
  }
  const dfp::InputFile file(resolved_.at(location));
  const uint64_t offset = checked_offset(type, entries, file.size());
  Tensor tensor(type.element, type.sizes());
  file.read(offset, tensor.bytes());
  dfp::normalize_bools(tensor);
  return tensor;
}

std::vector<std::string> ExternalData::files() const {
  std::vector<std::string> paths;
  paths.reserve(resolved_.size());
  for (const auto& [location, path] : resolved_) paths.push_back(path);
  return paths;
}

}  // namespace mxflow::importer
