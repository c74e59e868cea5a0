// What every system's part of the platform layer must do alike.
#include <array>
#include <cstring>
#include <filesystem>

#include "dfp-format/base/file.h"
#include "dfp-format/base/installation.h"
#include "dfp-format/cache/cache.h"
#include "dfp-format/platform/libraries.h"
#include "dfp-format/platform/machine.h"
#include "dfp-format/platform/memory.h"
#include "dfp-format/platform/process.h"
#include "tests/support/cache_folder.h"
#include "tests/support/system/system.h"

namespace mxflow::platform {
namespace {

TEST(Platform, KeepsEveryByteUnderANameInAnyScript) {
  const test::TemporaryFolder folder;
  std::string bytes = "\r\n\n\x1a";
  for (int byte = 0; byte < 256; ++byte) bytes.push_back(static_cast<char>(byte));
  const std::string name = "größe-模型-😀.bin";
  EXPECT_EQ(dfp::InputFile(folder.write(name, bytes)).read_all(), bytes);
  EXPECT_EQ(std::filesystem::directory_iterator(folder.path())->path().filename(),
            std::filesystem::path(u8"größe-模型-😀.bin"));
}

TEST(Platform, TakesAPathOfMoreThan260Characters) {
  const test::TemporaryFolder folder;
  const std::string path = folder.write(std::string(250, 'a'), "far");
  EXPECT_GT(path.size(), 260);
  EXPECT_EQ(dfp::InputFile(path).read_all(), "far");
}

TEST(Platform, ReadsAndWritesBeyondFourGibibytes) {
  const test::CacheFolder cache;
  const Descriptor folder = cache::open_folder();
  const Descriptor file = create_in(folder.get(), "sparse");
  constexpr uint64_t kFar = uint64_t{5} << 30;
  ASSERT_EQ(write_at(file.get(), kFar, std::as_bytes(std::span("abc", 3))), 3);
  const dfp::InputFile again((cache.path() / "mxflow-entries" / "sparse").string());
  EXPECT_EQ(again.size(), kFar + 3);
  std::string text(2, ' ');
  again.read(kFar + 1, std::as_writable_bytes(std::span(text)));
  EXPECT_EQ(text, "bc");
}

TEST(Platform, TellsFilesApartAndKnowsTwoPathsOfOne) {
  const test::TemporaryFolder folder;
  const std::string path = folder.write("a", "same");
  EXPECT_TRUE(dfp::same_file(path, folder.path("./a")));
  EXPECT_FALSE(dfp::same_file(path, folder.write("b", "same")));
  EXPECT_FALSE(dfp::same_file(folder.path("absent"), folder.path("absent")));
}

TEST(Platform, RenamesOverAnotherFileOnlyIfAsked) {
  const test::CacheFolder cache;
  const Descriptor folder = cache::open_folder();
  const auto add = [&](const char* name, std::string_view text) {
    write_at(create_in(folder.get(), name).get(), 0, std::as_bytes(std::span(text)));
  };
  add("a", "first");
  add("b", "second");
  EXPECT_FALSE(create_in(folder.get(), "a"));
  EXPECT_FALSE(rename_in(folder.get(), "b", "a"));
  EXPECT_TRUE(rename_in(folder.get(), "b", "c"));
  EXPECT_TRUE(replace_in(folder.get(), "c", "a"));
  EXPECT_EQ(cache::read_entry(open_in(folder.get(), "a").get()), "second");
  EXPECT_EQ(cache.entries().size(), 1);
}

TEST(Platform, ANewFileIsLockedUntilItIsClosed) {
  const test::CacheFolder cache;
  const Descriptor folder = cache::open_folder();
  Descriptor file = create_in(folder.get(), "a");
  const Descriptor other = open_in(folder.get(), "a");
  EXPECT_FALSE(is_unlocked(other.get()));
  file = Descriptor();
  EXPECT_TRUE(is_unlocked(other.get()));
}

TEST(Platform, SetsAFilesTimeInSecondsSince1970) {
  const test::CacheFolder cache;
  const Descriptor folder = cache::open_folder();
  const Descriptor file = create_in(folder.get(), "a");
  ASSERT_TRUE(set_modified(file.get(), 1'000'000'000));
  EXPECT_EQ(status_in(folder.get(), "a").value_or(FileStatus()).modified, FileTime(1'000'000'000, 0));
  touch(file.get());
  EXPECT_GT(status_in(folder.get(), "a").value_or(FileStatus()).modified.first, 1'700'000'000);
}

TEST(Platform, KeepsNotesOnlyWhereOthersCannotWrite) {
  for (const int spoilt : {0, 1, 2}) {
    const test::CacheFolder cache;
    cache::write_note("word", "key", "old");
    cache::write_note("word", "key", "new");
    ASSERT_EQ(cache::read_note("word", "key"), "new");
    const std::array paths{cache.path(), cache.path() / "mxflow-entries", cache.entries(".word")[0]};
    test::let_others_write(paths[spoilt].string());
    EXPECT_EQ(cache::read_note("word", "key"), std::nullopt) << paths[spoilt];
  }
}

TEST(Platform, PagesStartAsZerosAndKeepTheirContentsAsTheyGrow) {
  constexpr size_t kSize = 1 << 16;
  std::byte* pages = allocate_pages(kSize);
  ASSERT_NE(pages, nullptr);
  EXPECT_EQ(std::count(pages, pages + kSize, std::byte{0}), kSize);
  std::memset(pages, 7, kSize);
  pages = grow_pages(pages, kSize, 64 * kSize);
  ASSERT_NE(pages, nullptr);
  EXPECT_EQ(std::count(pages, pages + 64 * kSize, std::byte{7}), kSize);
  free_pages(pages, 64 * kSize);
  EXPECT_EQ(allocate_pages(size_t{1} << 62), nullptr);
}

TEST(Platform, LoadsALibraryBesideItselfAndNamesOneThatIsAbsent) {
  void* library = load_library(dfp::companion_library("mxflow_virtual_driver"));
  ASSERT_NE(library, nullptr) << library_error();
  EXPECT_NE(find_symbol(library, "memx_open"), nullptr);
  EXPECT_EQ(find_symbol(library, "absent"), nullptr);
  EXPECT_TRUE(path_of_library(library).ends_with(library_file("mxflow_virtual_driver")));
  EXPECT_EQ(load_library(library_file("absent")), nullptr);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, library_file("absent"), library_error());
}

TEST(Platform, ReadsAVariableAsUtf8) {
  const std::string value = "größe-模型" + std::string(400, 'a');
  const test::ScopedVariable set("MXFLOW_TEST_WORDS", value);
  EXPECT_EQ(variable("MXFLOW_TEST_WORDS"), value);
  EXPECT_EQ(variable("MXFLOW_TEST_UNSET"), "");
}

TEST(Platform, KnowsTheMachine) {
  EXPECT_GT(peak_memory().value_or(0), 1 << 20);
  EXPECT_GT(physical_memory(), peak_memory().value_or(0));
  EXPECT_LT(available_memory(), UINT64_MAX);
  EXPECT_NE(random_bytes(16), random_bytes(16));
}

}  // namespace
}  // namespace mxflow::platform
