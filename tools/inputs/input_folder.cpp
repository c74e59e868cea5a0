// Folders of inputs.
#include "tools/inputs/input_folder.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <map>

#include "dfp-format/fail.h"
#include "tools/cli/paths.h"
#include "tools/inputs/npy.h"
#include "tools/inputs/picture.h"

namespace mxflow::tools {
namespace {

namespace fs = std::filesystem;

bool is_input(const fs::directory_entry& entry) {
  constexpr std::array kExtensions{".npy", ".png", ".jpg", ".jpeg", ".bmp"};
  if (std::error_code ignored; entry.is_directory(ignored)) return false;
  for (const char* extension : kExtensions) {
    if (::strcasecmp(entry.path().extension().c_str(), extension) == 0) return true;
  }
  const std::string head = head_of(entry.path());
  return is_npy(head) || is_picture(head);
}

std::string stem_of(const std::string& name) { return fs::path(name).stem(); }

}  // namespace

bool is_npz(const std::string& path) { return ::strcasecmp(fs::path(path).extension().c_str(), ".npz") == 0; }

std::string describe_skipped(const InputFolder& folder) {
  const size_t others = folder.skipped.size() - 1;
  return fmt::format("skipped what is no .npy file or PNG, JPEG or BMP picture in {}: {}{}", quote(folder.path),
                     quote(folder.skipped[0]), others > 0 ? fmt::format(" and {} more", others) : "");
}

InputFolder list_input_folder(const std::string& path, bool takes_npz) {
  InputFolder folder{path};
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator(); entry.increment(error)) {
    std::string name = entry->path().filename();
    if (name.starts_with('.')) continue;
    (is_input(*entry) || (takes_npz && is_npz(name)) ? folder.files : folder.skipped).push_back(std::move(name));
  }
  if (error) invalid("cannot read the folder {}: {}", quote(path), error.message());
  std::sort(folder.files.begin(), folder.files.end());
  std::sort(folder.skipped.begin(), folder.skipped.end());
  if (folder.files.empty()) {
    invalid("the folder {} holds no .npy {}file and no PNG, JPEG or BMP picture{}", quote(path),
            takes_npz ? "or .npz " : "",
            folder.skipped.empty()
                ? ""
                : fmt::format(", only the likes of {}; subfolders are not searched", quote(folder.skipped[0])));
  }
  return folder;
}

bool pair_by_name(const InputFolder& first, InputFolder& other) {
  std::multimap<std::string, std::string> unpaired;
  for (const std::string& name : other.files) unpaired.emplace(stem_of(name), name);
  std::vector<std::string> partners;
  const std::string* lonely = nullptr;
  for (const std::string& name : first.files) {
    const auto [partner, end] = unpaired.equal_range(stem_of(name));
    if (partner != end) {
      partners.push_back(std::move(unpaired.extract(partner).mapped()));
    } else if (lonely == nullptr) {
      lonely = &name;
    }
  }
  if (partners.empty() && first.files.size() == other.files.size()) return false;
  const auto refuse = [](const std::string& name, const InputFolder& has, const InputFolder& lacks) {
    invalid("{} has no file to go with {} of {}; they hold {} and {} inputs", quote(lacks.path), quote(name),
            quote(has.path), lacks.files.size(), has.files.size());
  };
  if (lonely != nullptr) refuse(*lonely, first, other);
  if (!unpaired.empty()) refuse(unpaired.begin()->second, other, first);
  other.files = std::move(partners);
  return true;
}

std::vector<std::string>::const_iterator find_misnumbered(const std::vector<std::string>& names) {
  return std::adjacent_find(names.begin(), names.end(), [](const std::string& a, const std::string& b) {
    return ::strverscmp(a.c_str(), b.c_str()) > 0;
  });
}

}  // namespace mxflow::tools
