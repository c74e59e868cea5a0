// Reading NumPy's .npz files.
#include "tools/inputs/npz.h"

#include <minizip/unzip.h>

#include <array>

#include "dfp-format/fail.h"
#include "tools/inputs/npy.h"

namespace mxflow::tools {
namespace {

void require(bool is_sound) {
  if (!is_sound) invalid("it is not a whole .npz file");
}

std::string name_of_member(unzFile archive) {
  unz_file_info64 info;
  require(unzGetCurrentFileInfo64(archive, &info, nullptr, 0, nullptr, 0, nullptr, 0) == UNZ_OK);
  std::string name(info.size_filename, ' ');
  require(unzGetCurrentFileInfo64(archive, &info, name.data(), name.size(), nullptr, 0, nullptr, 0) == UNZ_OK);
  return name;
}

std::string read_member(unzFile archive) {
  require(unzOpenCurrentFile(archive) == UNZ_OK);
  std::string bytes;
  std::array<char, 1 << 16> part;
  int count = 0;
  while ((count = unzReadCurrentFile(archive, part.data(), part.size())) > 0) bytes.append(part.data(), count);
  require(count == 0 && unzCloseCurrentFile(archive) == UNZ_OK);  // That compares the checksum.
  return bytes;
}

std::map<std::string, Tensor> read_arrays(const std::string& path) {
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  require(archive != nullptr);
  std::map<std::string, Tensor> arrays;
  int status = unzGoToFirstFile(archive.get());
  for (; status == UNZ_OK; status = unzGoToNextFile(archive.get())) {
    std::string name = name_of_member(archive.get());
    if (!name.ends_with(".npy")) continue;
    name.resize(name.size() - 4);
    arrays[name] =
        with_context([&] { return "array " + quote(name); }, [&] { return parse_npy(read_member(archive.get())); });
  }
  require(status == UNZ_END_OF_LIST_OF_FILE);
  return arrays;
}

}  // namespace

std::map<std::string, Tensor> read_npz(const std::string& path) {
  return with_context([&] { return quote(path); }, [&] { return read_arrays(path); });
}

}  // namespace mxflow::tools
