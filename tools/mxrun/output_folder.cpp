// Folders that hold a model's outputs.
#include "tools/mxrun/output_folder.h"

#include <algorithm>
#include <deque>
#include <filesystem>

#include "dfp-format/base/fail.h"
#include "dfp-format/platform/files.h"
#include "tools/cli/console.h"
#include "tools/cli/paths.h"
#include "tools/cli/words.h"
#include "tools/inputs/npy.h"

namespace mxflow::tools {
namespace {

namespace fs = std::filesystem;

// Half of the usual limit on a process's open files.
constexpr size_t kMostOpenFiles = 512;

std::string path_of(const std::string& folder, size_t index) { return path_in(folder, output_file_name(index)); }

std::vector<size_t> indices_in(const std::string& folder) {
  std::vector<size_t> indices;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string stem = entry->path().stem().string();
    const std::optional<int64_t> index = parse_integer(stem.substr(stem.find('_') + 1));
    if (index && entry->path().filename() == output_file_name(*index)) indices.push_back(*index);
  }
  if (error) invalid("cannot read the folder {}: {}", quote(folder), error.message());
  std::ranges::sort(indices);
  return indices;
}

using platform::FileIdentity;

std::optional<FileIdentity> identity_of(const std::string& path) {
  const std::optional<platform::FileStatus> status = platform::status_of(path);
  return status ? std::optional(status->identity) : std::nullopt;
}

// Returns whether it is new.
bool create_folder(const std::string& folder) {
  std::error_code error;
  std::vector<fs::path> parents;  // Of the folders that are missing.
  for (fs::path path = fs::absolute(folder, error); !error && !fs::exists(path, error); path = path.parent_path()) {
    parents.push_back(path.parent_path());
  }
  const bool created = fs::create_directories(folder, error);
  if (error) invalid("cannot create the folder {}: {}", quote(folder), error.message());
  for (const fs::path& parent : parents) dfp::sync_folder(parent.string());
  return created;
}

void write_together(const std::string& folder, const std::vector<Tensor>& outputs) {
  std::deque<dfp::OutputFile> files;
  for (size_t index = 0; index < outputs.size(); ++index) {
    write_npy(files.emplace_back(path_of(folder, index)), outputs[index]);
    if (files.size() < kMostOpenFiles && index + 1 < outputs.size()) continue;
    for (dfp::OutputFile& file : files) file.commit();
    files.clear();
  }
}

}  // namespace

std::string output_file_name(size_t index) { return fmt::format("output_{}.npy", index); }

std::string path_in(const std::string& folder, const std::string& name) {
  return name.empty() ? folder : (fs::path(folder) / name).string();
}

void prepare_output_folders(const std::string& folder, const std::vector<std::string>& subfolders, size_t count,
                            const std::vector<std::string>& inputs) {
  std::map<FileIdentity, std::string> known;
  for (const std::string& input : inputs) {
    if (const std::optional<FileIdentity> identity = identity_of(input)) known.emplace(*identity, input);
  }
  const auto check_not_an_input = [&](const std::string& path) {
    const std::optional<FileIdentity> identity = identity_of(path);
    if (const auto input = identity ? known.find(*identity) : known.end(); input != known.end()) {
      dfp::check_may_overwrite(path, dfp::kNpyHead, std::span(&input->second, 1));
    }
  };
  create_folder(folder);
  for (const std::string& name : subfolders) {
    const std::string path = path_in(folder, name);
    if (std::error_code ignored; !fs::exists(fs::symlink_status(path, ignored))) {
      const dfp::OutputFile trial(path);
      continue;
    }
    check_not_an_input(path);
    create_folder(path);
    check_output_file(path_of(path, 0), dfp::kNpyHead);
    for (const size_t index : indices_in(path)) {
      if (index >= count) {
        invalid(
            "the model has {}, so {} is another's and would pass for its own; choose another --output-dir, or move it "
            "away",
            counted(count, "output"), quote(path_of(path, index)));
      }
      check_not_an_input(path_of(path, index));
      check_output_file(path_of(path, index), dfp::kNpyHead);
    }
  }
}

void write_output_folder(const std::string& folder, const std::vector<Tensor>& outputs) {
  const bool is_new = create_folder(folder);
  try {
    write_together(folder, outputs);
  } catch (const Error&) {
    if (std::error_code ignored; is_new) fs::remove(folder, ignored);
    throw;
  }
}

void check_holds_outputs(const std::string& folder) {
  if (indices_in(folder).empty()) invalid("the folder {} holds no {}", quote(folder), output_file_name(0));
}

std::map<size_t, Tensor> read_output_folder(const std::string& folder) {
  check_holds_outputs(folder);
  std::map<size_t, Tensor> outputs;
  for (const size_t index : indices_in(folder)) outputs.emplace(index, read_npy(path_of(folder, index)));
  return outputs;
}

}  // namespace mxflow::tools
