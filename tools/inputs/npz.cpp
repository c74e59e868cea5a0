// Reading NumPy's .npz files.
#include "tools/inputs/npz.h"

#include <minizip/unzip.h>

#include <filesystem>

#include "dfp-format/base/file.h"
#include "dfp-format/base/letters.h"
#include "dfp-format/core/tensor_type.h"
#include "tools/cli/console.h"
#include "tools/inputs/npy.h"
#include "tools/inputs/picture.h"

namespace mxflow::tools {
namespace {

void require(bool is_sound) {
  if (!is_sound) invalid("it is not a whole .npz file");
}

}  // namespace

bool is_npz(const std::string& path) {
  const std::string head = dfp::head_of(path);
  if (is_npy(head) || is_picture(head)) return false;
  return head.starts_with("PK\3\4") || dfp::same_letters(std::filesystem::path(path).extension().string(), ".npz");
}

NpzFile::NpzFile(std::string path) : path_(std::move(path)), archive_(nullptr, unzClose) {
  const dfp::InputFile readable(path_);  // minizip would not say why it is not.
  archive_.reset(unzOpen64(path_.c_str()));
  with_context([&] { return quote(path_); }, [&] { list_arrays(); });
}

void NpzFile::list_arrays() {
  unzFile archive = archive_.get();
  require(archive != nullptr);
  int status = unzGoToFirstFile(archive);
  for (; status == UNZ_OK; status = unzGoToNextFile(archive)) {
    unz_file_info64 info;
    unz64_file_pos position;
    require(unzGetCurrentFileInfo64(archive, &info, nullptr, 0, nullptr, 0, nullptr, 0) == UNZ_OK);
    std::string name(info.size_filename, ' ');
    require(unzGetCurrentFileInfo64(archive, &info, name.data(), name.size(), nullptr, 0, nullptr, 0) == UNZ_OK &&
            unzGetFilePos64(archive, &position) == UNZ_OK);
    if (!name.ends_with(".npy")) continue;
    name.resize(name.size() - 4);
    places_[name] = {position.pos_in_zip_directory, position.num_of_file, info.uncompressed_size};
  }
  require(status == UNZ_END_OF_LIST_OF_FILE);
}

Tensor NpzFile::read(const std::string& name, bool needs_name) {
  const auto found = places_.size() == 1 && !needs_name ? places_.begin() : places_.find(name);
  if (found == places_.end()) {
    std::vector<std::string> names;
    names.reserve(places_.size());
    for (const auto& [other, place] : places_) names.push_back(quote(other));
    invalid("{} has no array for input {}; it has {}", quote(path_), quote(name), names.empty() ? "none" : join(names));
  }
  return with_context([&] { return fmt::format("{}: array {}", quote(path_), quote(found->first)); },
                      [&] { return read_at(found->second); });
}

Tensor NpzFile::read_at(const Place& place) {
  constexpr size_t kMostAtOnce = size_t{1} << 30;  // minizip counts in an int.
  unzFile archive = archive_.get();
  const unz64_file_pos position{place.offset, place.number};
  require(unzGoToFilePos64(archive, &position) == UNZ_OK && unzOpenCurrentFile(archive) == UNZ_OK);
  // In a tensor, the bytes count against the limit on memory, which a small archive could otherwise pass.
  Tensor file(ElementType::kUint8, dfp::Ints{static_cast<int64_t>(place.size)});
  for (std::span<std::byte> rest = file.bytes(); !rest.empty();) {
    const int count = unzReadCurrentFile(archive, rest.data(), std::min(rest.size(), kMostAtOnce));
    require(count > 0);
    rest = rest.subspan(count);
  }
  require(unzCloseCurrentFile(archive) == UNZ_OK);  // That compares the checksum.
  return parse_npy({reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()});
}

}  // namespace mxflow::tools
