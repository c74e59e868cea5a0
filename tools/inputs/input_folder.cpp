// Folders of inputs.
#include "tools/inputs/input_folder.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file.h"
#include "dfp-format/base/letters.h"
#include "tools/inputs/npy.h"
#include "tools/inputs/picture.h"

namespace mxflow::tools {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr std::string_view kDigits = "0123456789";

bool has_input_extension(const fs::path& name) {
  constexpr std::array kExtensions{".npy", ".npz", ".png", ".jpg", ".jpeg", ".bmp"};
  return std::ranges::any_of(kExtensions,
                             [&](const char* known) { return dfp::same_letters(name.extension().string(), known); });
}

bool is_input(const fs::directory_entry& entry) {
  if (std::error_code ignored; entry.is_directory(ignored)) return false;
  if (has_input_extension(entry.path())) return true;
  const std::string head = dfp::head_of(entry.path().string());
  return is_npy(head) || is_picture(head);
}

std::string whole_name(const std::string& name) { return name; }

// What follows the point in "frame.7" tells frames apart, and is no extension.
std::string stem_of(const std::string& name) {
  return fs::path(name).extension().string().find_first_of(kDigits) == 1 ? name
                                                                         : fs::path(name).replace_extension().string();
}

// The stem's texts and runs of digits in turn. It starts and ends with a text, which may be empty.
Names parts_of(const std::string& name) {
  const std::string stem = stem_of(name);
  Names parts;
  for (size_t start = 0; start < stem.size() || parts.size() % 2 == 0; start += parts.back().size()) {
    const size_t end =
        parts.size() % 2 == 0 ? stem.find_first_of(kDigits, start) : stem.find_first_not_of(kDigits, start);
    parts.push_back(stem.substr(start, end - start));
  }
  return parts;
}

// Numbers of any length compare by value in this form. A file's name has under 256 bytes.
std::string comparable(const std::string& digits) {
  const std::string value = digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
  return static_cast<char>(value.size()) + value;
}

Names order_of(const std::string& name, bool reads_decimals) {
  Names parts = parts_of(name);
  for (size_t index = 1; index < parts.size(); index += 2) {
    if (!(reads_decimals && index > 1 && parts[index - 1] == ".")) parts[index] = comparable(parts[index]);
  }
  return parts;
}

// Names that differ only in hexadecimal digits at fixed places are padded already, and their bytes give their order.
bool are_padded(const Names& names) {
  const auto is_digit = [](unsigned char letter) { return std::isxdigit(letter) != 0; };
  const auto goes_with = [&](char a, char b) { return a == b || (is_digit(a) && is_digit(b)); };
  return std::ranges::all_of(names,
                             [&](const std::string& name) { return std::ranges::equal(name, names[0], goes_with); });
}

void sort_naturally(Names& names) {
  if (are_padded(names)) return std::sort(names.begin(), names.end());
  std::set<std::pair<Names, std::string>> ordered;
  for (const std::string& name : names) ordered.emplace(order_of(name, false), name);
  std::ranges::transform(ordered, names.begin(), [](const auto& entry) { return entry.second; });
}

// Every second part, from `first` on.
template <class Convert>
std::string join_parts(const std::string& name, size_t first, const Convert& convert) {
  const Names parts = parts_of(name);
  std::string joined;
  for (size_t index = first; index < parts.size(); index += 2) joined += convert(parts[index]) + '/';
  return joined;
}

std::string numbers_in(const std::string& name) { return join_parts(name, 1, comparable); }

bool differ_only_in_numbers(const Names& names) {
  const std::string texts = join_parts(names[0], 0, whole_name);
  return !numbers_in(names[0]).empty() &&
         std::ranges::all_of(names, [&](const std::string& name) { return join_parts(name, 0, whole_name) == texts; });
}

// Gives files with equal keys to each other, or else returns why it cannot.
std::optional<std::string> pair_by(std::string (*key_of)(const std::string&), const InputFolder& first,
                                   InputFolder& other) {
  const std::array<const InputFolder*, 2> folders{&first, &other};
  std::array<std::map<std::string, std::string>, 2> names;
  for (const size_t side : {0, 1}) {
    for (const std::string& name : folders[side]->files) {
      const auto [twin, is_new] = names[side].emplace(key_of(name), name);
      if (is_new) continue;
      return fmt::format("{} and {} of {} would go with the same file of {}", quote(twin->second), quote(name),
                         quote(folders[side]->path), quote(folders[1 - side]->path));
    }
  }
  for (const size_t side : {0, 1}) {
    const InputFolder& has = *folders[side];
    const InputFolder& lacks = *folders[1 - side];
    for (const std::string& name : has.files) {
      if (names[1 - side].contains(key_of(name))) continue;
      return fmt::format("{} has no file to go with {} of {}; they hold {} and {} inputs", quote(lacks.path),
                         quote(name), quote(has.path), lacks.files.size(), has.files.size());
    }
  }
  std::ranges::transform(first.files, other.files.begin(), [&](const auto& name) { return names[1].at(key_of(name)); });
  return std::nullopt;
}

}  // namespace

std::string InputFolder::path_of(size_t file) const { return (fs::path(path) / files[file]).string(); }

bool holds_picture(const InputFolder& folder) {
  for (size_t file = 0; file < folder.files.size(); ++file) {
    if (is_picture(dfp::head_of(folder.path_of(file)))) return true;
  }
  return false;
}

std::string describe_skipped(const InputFolder& folder) {
  const size_t others = folder.skipped.size() - 1;
  return fmt::format("skipped what is no .npy or .npz file or PNG, JPEG or BMP picture in {}: {}{}", quote(folder.path),
                     quote(folder.skipped[0]), others > 0 ? fmt::format(" and {} more", others) : "");
}

InputFolder list_input_folder(const std::string& path, int levels) {
  InputFolder folder{path};
  std::error_code error;
  for (fs::recursive_directory_iterator entry(path, fs::directory_options::follow_directory_symlink, error);
       !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    const bool is_hidden = entry->path().filename().string().starts_with('.');
    if (std::error_code ignored; !is_hidden && entry.depth() < levels && entry->is_directory(ignored)) continue;
    entry.disable_recursion_pending();
    if (is_hidden) continue;
    (is_input(*entry) ? folder.files : folder.skipped)
        .push_back(entry->path().lexically_relative(path).generic_string());
  }
  if (error) invalid("cannot read the folder {}: {}", quote(path), error.message());
  // Beside samples, a subfolder more likely holds something else, such as masks or outputs.
  const auto depth_of = [](const std::string& name) { return std::ranges::count(name, '/'); };
  const auto least = folder.files.empty() ? 0 : depth_of(std::ranges::min(folder.files, {}, depth_of));
  const auto deeper =
      std::ranges::partition(folder.files, [&](const std::string& name) { return depth_of(name) == least; });
  folder.skipped.insert(folder.skipped.end(), deeper.begin(), deeper.end());
  folder.files.erase(deeper.begin(), deeper.end());
  sort_naturally(folder.files);
  sort_naturally(folder.skipped);
  if (folder.files.empty()) {
    invalid("the folder {} holds no .npy or .npz file and no PNG, JPEG or BMP picture{}", quote(path),
            folder.skipped.empty() ? ""
                                   : fmt::format(", only the likes of {}{}", quote(folder.skipped[0]),
                                                 levels == 0 ? "; subfolders are not searched" : ""));
  }
  return folder;
}

void require_certain_order(const InputFolder& folder) {
  std::map<std::string, std::string> by_prefix;
  for (const std::string& file : folder.files) by_prefix.emplace(parts_of(file)[0], file);
  for (const auto& [prefix, file] : by_prefix) {
    if (const auto other = by_prefix.find(prefix + '-'); other != by_prefix.end()) {
      invalid("in {}, {} comes after {} unless its number is negative; number the files from 0", quote(folder.path),
              quote(other->second), quote(file));
    }
  }
  if (are_padded(folder.files)) return;
  const auto name = std::ranges::adjacent_find(
      folder.files, [](const std::string& a, const std::string& b) { return order_of(a, true) > order_of(b, true); });
  if (name == folder.files.end()) return;
  invalid(
      "in {}, {} comes before {} unless their numbers are decimals; give all of them equally many digits after the "
      "point",
      quote(folder.path), quote(name[0]), quote(name[1]));
}

void pair_by_name(const InputFolder& first, InputFolder& other) {
  if (!pair_by(whole_name, first, other)) return;
  std::optional<std::string> obstacle = pair_by(stem_of, first, other);
  if (obstacle && differ_only_in_numbers(first.files) && differ_only_in_numbers(other.files)) {
    obstacle = pair_by(numbers_in, first, other);
  }
  if (obstacle) invalid("{}; give the files of each frame one name, or put them in one .npz file", *obstacle);
}

}  // namespace mxflow::tools
