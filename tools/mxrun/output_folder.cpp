// Folders that hold a model's outputs.
#include "tools/mxrun/output_folder.h"

#include <filesystem>

#include "dfp-format/fail.h"
#include "tools/cli/command_line.h"
#include "tools/cli/paths.h"
#include "tools/mxrun/npy.h"

namespace mxflow::tools {
namespace {

namespace fs = std::filesystem;

std::string path_of(const std::string& folder, size_t index) { return fs::path(folder) / output_file_name(index); }

std::vector<size_t> indices_in(const std::string& folder) {
  std::vector<size_t> indices;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string stem = entry->path().stem();
    const std::optional<int64_t> index = parse_integer(stem.substr(stem.find('_') + 1));
    if (index && entry->path().filename() == output_file_name(*index)) indices.push_back(*index);
  }
  if (error) invalid("cannot read the folder {}: {}", quote(folder), error.message());
  return indices;
}

}  // namespace

std::string output_file_name(size_t index) { return fmt::format("output_{}.npy", index); }

void prepare_output_folder(const std::string& folder, const std::vector<std::string>& inputs) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) invalid("cannot create the folder {}: {}", quote(folder), error.message());
  check_output_file(path_of(folder, 0));
  for (const size_t index : indices_in(folder)) check_output_file(path_of(folder, index), inputs);
}

void write_output_folder(const std::string& folder, const std::vector<Tensor>& outputs) {
  for (size_t index = 0; index < outputs.size(); ++index) write_npy(path_of(folder, index), outputs[index]);
  for (const size_t index : indices_in(folder)) {
    std::error_code error;
    if (index >= outputs.size()) fs::remove(path_of(folder, index), error);
    if (error) invalid("cannot remove the stale {}: {}", quote(path_of(folder, index)), error.message());
  }
}

std::map<size_t, Tensor> read_output_folder(const std::string& folder) {
  std::map<size_t, Tensor> outputs;
  for (const size_t index : indices_in(folder)) outputs.emplace(index, read_npy(path_of(folder, index)));
  if (outputs.empty()) invalid("the folder {} holds no {}", quote(folder), output_file_name(0));
  return outputs;
}

}  // namespace mxflow::tools
