// Two notes lead from a model to its program: the first lists its external data, and the second takes that into
// account.
#include "dfp-format/cache/program_entry.h"

#include <filesystem>

#include "dfp-format/platform/stamp.h"

namespace mxflow::cache {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDataList = "data";
constexpr std::string_view kProgram = "program";

std::string real_path_of(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored).string();
}

uint64_t size_of_file(const std::string& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

}  // namespace

ProgramEntry::ProgramEntry(const std::string& compiler, const std::vector<std::string>& settings, std::string name,
                           std::optional<std::span<const std::byte>> bytes)
    : name_(std::move(name)), is_file_(!bytes) {
  // A small file may have large data.
  if (compiler.empty() || (bytes && bytes->size() < kLeastBlobBytes)) return;
  cache_ = Cache::open_for_blobs(bytes ? bytes->size() : size_of_file(name_));
  if (!cache_) return;
  // The program is named after the file, whose ending says how it is read.
  model_.key = {compiler, join(settings), bytes ? "bytes " + name_ : "file " + fs::path(name_).filename().string()};
  if (bytes) {
    model_.key.push_back(cache_->digester().add(*bytes).digest());
    model_.bytes = bytes->size();
  } else {
    add_file(name_, model_);
  }
  if (!model_.is_whole) cache_.reset();
  before_ = model_;
}

void ProgramEntry::add_file(const std::string& path, Files& files) {
  files.paths.push_back(path);
  files.bytes += size_of_file(path);
  std::error_code ignored;
  files.is_whole = files.is_whole && files.bytes <= cache_->largest_source() && fs::is_regular_file(path, ignored);
  if (!files.is_whole) return;
  const Descriptor file = platform::open_for_reading(path);
  files.stamps.push_back(platform::stamp_of(file.get()));
  files.is_whole = !files.key.emplace_back(cache_->digest_of(file.get())).empty();
}

// Whether the compiler may read a file follows from these three real paths. So with others, it is asked again.
void ProgramEntry::add_data(const std::string& location, Files& files) {
  const fs::path folder = fs::path(name_).has_parent_path() ? fs::path(name_).parent_path() : ".";
  const std::string path = real_path_of(folder / fs::path(location).lexically_normal());
  files.key.insert(files.key.end(), {real_path_of(folder), real_path_of(name_), path});
  add_file(path, files);
}

void ProgramEntry::add_data(const std::string& location) {
  if (!cache_) return;
  locations_.push_back(location);
  add_data(location, before_);
}

std::optional<KeptProgram> ProgramEntry::find() {
  const std::optional<std::string> locations = cache_ ? cache_->read_note(kDataList, join(model_.key)) : std::nullopt;
  if (!locations) return std::nullopt;
  Files files = model_;
  for (const std::string& location : split(*locations)) add_data(location, files);
  if (!files.is_whole) return std::nullopt;
  const std::vector<std::string> note = split(cache_->read_note(kProgram, join(files.key)).value_or(""));
  Descriptor file = note.empty() ? Descriptor() : cache_->open_blob(note[0]);
  if (!file) return std::nullopt;
  return KeptProgram{std::move(file), std::move(files.paths), {note.begin() + 1, note.end()}};
}

std::optional<KeptProgram> ProgramEntry::keep(const std::function<void(const Sink&)>& write,
                                              const std::vector<std::string>& remarks) {
  if (!cache_ || !before_.is_whole || before_.bytes < kLeastBlobBytes) return std::nullopt;
  Files after = model_;
  if (is_file_) {
    after = {.key = {model_.key.begin(), model_.key.end() - 1}};
    add_file(name_, after);
  }
  for (const std::string& location : locations_) add_data(location, after);
  if (after.key != before_.key || after.stamps != before_.stamps) return std::nullopt;

  BlobWriter writer(*cache_);
  write([&](std::span<const std::byte> bytes) { writer.append(bytes); });
  std::vector<std::string> note{writer.commit()};
  Descriptor file = cache_->open_blob(note[0]);
  if (!file) return std::nullopt;
  note.insert(note.end(), remarks.begin(), remarks.end());
  cache_->write_note(kProgram, join(after.key), join(note));
  cache_->write_note(kDataList, join(model_.key), join(locations_));
  return KeptProgram{std::move(file), std::move(after.paths), remarks};
}

}  // namespace mxflow::cache
