// Reading files, writing them whole or not at all, and telling their kinds.
#include "dfp-format/base/file.h"

#ifdef __linux__
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

#include <array>
#include <filesystem>

#include "dfp-format/base/file_kind.h"
#include "tests/support/harness.h"

namespace mxflow::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

std::string contents(const std::string& path) { return dfp::InputFile(path).read_all(); }

int64_t file_count(const TemporaryFolder& folder) { return std::distance(fs::directory_iterator(folder.path()), {}); }

TEST(InputFile, ReadsAnyPart) {
  const TemporaryFolder folder;
  const dfp::InputFile file(folder.write("a", "abcdef"));
  EXPECT_EQ(file.size(), 6);
  EXPECT_EQ(file.head(2), "ab");
  EXPECT_EQ(file.head(99), "abcdef");
  std::string part(3, ' ');
  file.read(2, std::as_writable_bytes(std::span(part)));
  EXPECT_EQ(part, "cde");
  EXPECT_TRUE(fails_with("is cut off at byte 6", [&] { file.read(4, std::as_writable_bytes(std::span(part))); }));
}

TEST(InputFile, RefusesWhatIsNoFile) {
  const TemporaryFolder folder;
  EXPECT_TRUE(fails_with("missing': No such file", [&] { contents(folder.path("missing")); }));
  EXPECT_TRUE(fails_with("is a folder, not a file", [&] { contents(folder.path()); }));
#ifdef __linux__
  ASSERT_EQ(mkfifo(folder.path("pipe").c_str(), 0600), 0);
  EXPECT_TRUE(fails_with("is not a regular file", [&] { contents(folder.path("pipe")); }));
#else
  EXPECT_TRUE(fails_with("is not a regular file", [&] { contents("NUL"); }));
#endif
}

TEST(OutputFile, LeavesNoTraceWithoutACommit) {
  const TemporaryFolder folder;
  const std::string path = folder.write("a", "old");
  dfp::OutputFile(path).write("new");
  dfp::OutputFile(folder.path("b")).write("new");
  EXPECT_EQ(contents(path), "old");
  EXPECT_EQ(file_count(folder), 1);
}

TEST(OutputFile, ReplacesTheFileOnCommitAndKeepsItsPermissions) {
  const TemporaryFolder folder;
  const std::string path = folder.write("a", "the old text");
  fs::permissions(path, fs::perms::owner_all | fs::perms::group_read);
  const fs::perms permissions = fs::status(path).permissions();
  dfp::OutputFile file(path);
  file.write("ne");
  file.write("w");
  EXPECT_EQ(contents(path), "the old text");
  file.commit();
  EXPECT_EQ(contents(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), permissions);
  EXPECT_EQ(file_count(folder), 1);
}

#ifdef __linux__
TEST(OutputFile, WritesThroughALink) {
  const TemporaryFolder folder;
  folder.write("old", "old");
  fs::create_symlink("old", folder.path("to_old"));
  fs::create_symlink(folder.path("new"), folder.path("to_new"));
  fs::create_symlink("to_new", folder.path("to_link"));
  folder.write("to_old", "one");
  folder.write("to_link", "two");
  EXPECT_EQ(contents(folder.path("old")), "one");
  EXPECT_EQ(contents(folder.path("new")), "two");
  for (const char* link : {"to_old", "to_new", "to_link"}) EXPECT_TRUE(fs::is_symlink(folder.path(link))) << link;

  fs::create_symlink("loop", folder.path("loop"));
  EXPECT_TRUE(fails_with("symbolic links", [&] { folder.write("loop", "three"); }));
}

TEST(OutputFile, WritesIntoAPipe) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo(folder.path("pipe").c_str(), 0600), 0);
  const int reader = open(folder.path("pipe").c_str(), O_RDONLY | O_NONBLOCK);
  ASSERT_GE(reader, 0);
  folder.write("pipe", "abc");
  std::array<char, 8> text{};
  EXPECT_EQ(read(reader, text.data(), text.size() - 1), 3);
  close(reader);
  EXPECT_STREQ(text.data(), "abc");
  EXPECT_TRUE(fs::is_fifo(folder.path("pipe")));
}
#endif

TEST(OutputFile, NamesWhatItCannotWrite) {
  const TemporaryFolder folder;
  EXPECT_TRUE(fails_with("missing/a': No such file", [&] { folder.write("missing/a", ""); }));
  EXPECT_TRUE(fails_with("Is a directory", [&] { folder.write(".", ""); }));
  EXPECT_EQ(file_count(folder), 0);
}

TEST(FileKind, IsToldFromTheFirstBytes) {
  const std::pair<std::string_view, const char*> cases[] = {
      {"", "empty"},
      {"\x40\0\0\0\x10\0\0\0MXDF"sv, "a compiled DFP"},
      {"\x08\x07\x12\x07pytorch", "an ONNX model"},
      {"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"},
      {"\x08\x01\x08\x03\x10\x01", "an ONNX tensor"},
      {"GIF89a", "a GIF picture"},
      {"RIFF....WEBP", "a WebP picture"},
      {"II*\0"sv, "a TIFF picture"},
      {"\x89PNG\r\n", "a PNG picture"},
      {"\xff\xd8\xff\xe0", "a JPEG picture"},
      {"\x93NUMPY\x01", "a NumPy array"},
      {"PK\x03\x04", "a ZIP archive"},
      {"\x1f\x8b\x08", "a gzip archive"},
      {"\x89HDF\r\n", "an HDF5 file"},
      {"\x1c\0\0\0TFL3"sv, "TensorFlow Lite"},
      {"\x14\0\0\0ORTM"sv, ".ort format"},
      {"GGUF\x03", "a GGUF model"},
      {"\177ELF\x02", "an executable"},
      {"\x06\0\0\0\0\0\0\0\x01"sv, "MemryX's own compiler"},
      {"\x80\x01\0\0\0\0\0\0{\"a\""sv, "a safetensors file"},
      {"\xef\xbb\xbf\n <!DOCTYPE html>", "a web page"},
      {"hello\n", "a text file"},
      {" ", "a text file"},
  };
  for (const auto& [head, kind] : cases) EXPECT_PRED_FORMAT2(testing::IsSubstring, kind, dfp::identify_file(head));
  EXPECT_EQ(dfp::identify_file("\x01\x02\x03"), "");
  EXPECT_EQ(dfp::identify_file("\x08"), "");
}

}  // namespace
}  // namespace mxflow::test
