// The cache's folder, notes, blobs and digests of files.
#include "dfp-format/cache/cache.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "dfp-format/base/file.h"
#include "dfp-format/cache/program_entry.h"
#include "dfp-format/platform/build_identity.h"
#include "dfp-format/platform/stamp.h"
#include "tests/support/cache_folder.h"

namespace mxflow::cache {
namespace {

namespace fs = std::filesystem;
using test::ScopedVariable;

// Until the clock of files has surely moved on.
void let_settle() { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

class CacheTest : public ::testing::Test {
 protected:
  static std::string megabyte_of(char filler) { return std::string(kLeastBlobBytes, filler); }

  static Digest add_blob(const std::string& contents) {
    const std::unique_ptr<Cache> cache = Cache::open();
    BlobWriter writer(*cache);
    writer.append(std::as_bytes(std::span(contents)));
    return writer.commit();
  }

  static bool has_blob(const Digest& digest) { return static_cast<bool>(Cache::open()->open_blob(digest)); }
  static Digest digest_at(const std::string& path) {
    return Cache::open()->digest_of(dfp::InputFile(path).descriptor());
  }

  void expect_mapped_writes_to_be_seen(const std::string& name) {
    const std::string path = files_.write(name, megabyte_of('a'));
    void* memory = mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, Descriptor(open(path.c_str(), O_RDWR)).get(), 0);
    ASSERT_NE(memory, MAP_FAILED);
    *static_cast<volatile char*>(memory) = 'b';
    let_settle();
    const Digest before = digest_at(path);
    *static_cast<volatile char*>(memory) = 'c';  // While the page is dirty, this changes no time.
    EXPECT_NE(digest_at(path), before);
    munmap(memory, 1);
  }

  test::CacheFolder cache_;
  test::TemporaryFolder files_;
};

TEST_F(CacheTest, TheFirstVariableThatIsSetNamesTheFolder) {
  const auto makes = [&](const std::string& folder) {
    return !fs::exists(files_.path(folder)) && Cache::open() &&
           fs::exists(files_.path(folder + "/mxflow-entries/secret"));
  };
  const ScopedVariable none("MXFLOW_CACHE", "");
  const ScopedVariable no_older("MXFLOW_CACHE_DIR", "");
  const ScopedVariable relative("XDG_CACHE_HOME", "relative");
  const ScopedVariable home("HOME", files_.path("home"));
  EXPECT_TRUE(makes("home/.cache/mxflow"));
  const ScopedVariable xdg("XDG_CACHE_HOME", files_.path("xdg"));
  EXPECT_TRUE(makes("xdg/mxflow"));
  const ScopedVariable older("MXFLOW_CACHE_DIR", files_.path("older"));
  EXPECT_TRUE(makes("older"));
  const ScopedVariable named("MXFLOW_CACHE", files_.path("named"));
  EXPECT_TRUE(makes("named"));
  EXPECT_EQ(fs::status(files_.path("named/mxflow-entries")).permissions(), fs::perms::owner_all);
  const ScopedVariable off("MXFLOW_CACHE", "off");
  EXPECT_FALSE(Cache::open());
}

TEST_F(CacheTest, AnotherWordForOffIsAnError) {
  for (const char* word : {"0", "OFF", "False"}) {
    const ScopedVariable variable("MXFLOW_CACHE", word);
    EXPECT_TRUE(test::fails_with("MXFLOW_CACHE must be a folder or 'off'", [] { Cache::open(); })) << word;
  }
}

TEST_F(CacheTest, AWrongSizeIsAnError) {
  for (const char* size : {"5", "G", "-1G", "1.5G", "2GB"}) {
    const ScopedVariable variable("MXFLOW_CACHE_SIZE", size);
    EXPECT_TRUE(test::fails_with("MXFLOW_CACHE_SIZE must be a size", [] { Cache::open(); })) << size;
  }
}

TEST_F(CacheTest, TrustsNothingThatOthersCouldWrite) {
  write_note("word", "key", "contents");
  for (const fs::path& path : {cache_.path(), cache_.path() / "mxflow-entries", cache_.entries(".word")[0]}) {
    fs::permissions(path, fs::perms::others_write, fs::perm_options::add);
    EXPECT_FALSE(read_note("word", "key")) << path;
    fs::permissions(path, fs::perms::others_write, fs::perm_options::remove);
    if (geteuid() == 0 && chown(path.c_str(), 1, 1) == 0) {
      EXPECT_FALSE(read_note("word", "key")) << path;
      ASSERT_EQ(chown(path.c_str(), 0, 0), 0);
    }
    EXPECT_EQ(read_note("word", "key"), "contents");
  }
  fs::rename(cache_.path() / "mxflow-entries", cache_.path() / "moved");
  fs::create_directory_symlink("moved", cache_.path() / "mxflow-entries");
  EXPECT_FALSE(Cache::open());
}

TEST_F(CacheTest, ADamagedOrMisplacedNoteIsAbsent) {
  write_note("first", "key", "contents");
  write_note("other", "key", "contents");
  EXPECT_FALSE(read_note("first", "another key"));
  for (const char* ending : {".first", "secret"}) {
    const fs::path file = cache_.entries(ending)[0];
    for (const size_t offset : {size_t{0}, fs::file_size(file) - 1}) {
      ASSERT_EQ(read_note("first", "key"), "contents");
      test::flip_byte(file, static_cast<std::streamoff>(offset));
      EXPECT_FALSE(read_note("first", "key"));
      write_note("first", "key", "contents");
    }
  }
  write_note("last", "key", "contents");
  const fs::path last = cache_.entries(".last")[0];
  fs::rename(last, fs::path(last).replace_extension("moved"));
  EXPECT_FALSE(read_note("moved", "key"));
}

TEST_F(CacheTest, JoinedTextsStayApart) {
  const std::vector<std::string> parts{"", "1:2", std::string("a\0:", 3), ""};
  EXPECT_EQ(split(join(parts)), parts);
  EXPECT_NE(join({"ab", "c"}), join({"a", "bc"}));
}

TEST_F(CacheTest, ADamagedBlobIsAbsentUntilItIsWrittenAgain) {
  const Digest digest = add_blob(megabyte_of('a'));
  const fs::path file = cache_.entries(".blob")[0];
  let_settle();
  test::flip_byte(file, 12345);
  EXPECT_FALSE(has_blob(digest));
  EXPECT_EQ(add_blob(megabyte_of('a')), digest);
  EXPECT_EQ(read_entry(Cache::open()->open_blob(digest).get()), megabyte_of('a'));
  fs::permissions(file, fs::perms::owner_write, fs::perm_options::add);
  fs::resize_file(file, 100);
  EXPECT_FALSE(has_blob(digest));
}

TEST_F(CacheTest, TheLongestUnusedGoFirstAndOnlyItsOwn) {
  const ScopedVariable limit("MXFLOW_CACHE_SIZE", "4M");
  std::vector<Digest> digests;
  for (const char filler : {'a', 'b', 'c'}) {
    digests.push_back(add_blob(megabyte_of(filler)));
    let_settle();
  }
  const fs::path foreign = cache_.path() / "mxflow-entries/foreign";
  std::ofstream(foreign) << "old";
  fs::last_write_time(foreign, fs::last_write_time(foreign) - std::chrono::hours(1));
  ASSERT_TRUE(has_blob(digests[0]));
  let_settle();
  digests.push_back(add_blob(megabyte_of('d')));
  for (size_t index = 0; index < digests.size(); ++index) EXPECT_EQ(has_blob(digests[index]), index != 1) << index;
  EXPECT_TRUE(fs::exists(foreign));
  EXPECT_EQ(add_blob(std::string(5 << 20, 'e')), "");
  EXPECT_EQ(cache_.entries(".blob").size(), 3);
  EXPECT_TRUE(cache_.entries(".draft").empty());
}

TEST_F(CacheTest, KilledWritersLeaveOneDraftAndLiveOnesKeepTheirs) {
  const std::unique_ptr<Cache> cache = Cache::open();
  BlobWriter live(*cache);
  live.append(std::as_bytes(std::span("live")));
  for (int round = 0; round < 3; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      BlobWriter doomed(*cache);
      doomed.append(std::as_bytes(std::span("doomed")));
      _exit(0);
    }
    ASSERT_EQ(waitpid(child, nullptr, 0), child);
    EXPECT_EQ(cache_.entries(".draft").size(), 2);
  }
  EXPECT_TRUE(has_blob(live.commit()));
}

TEST_F(CacheTest, LeavesTheUsersFilesAlone) {
  const ScopedVariable folder("MXFLOW_CACHE", files_.path(""));
  const ScopedVariable limit("MXFLOW_CACHE_SIZE", "2M");
  fs::create_directory(files_.path("entries"));
  const std::string hashed = std::string(kDigestSize, 'a') + ".jpg";
  const std::vector<std::string> names{"secret", hashed, "entries/secret", "entries/" + hashed};
  for (const std::string& name : names) files_.write(name, megabyte_of('u'));
  for (const char filler : {'a', 'b', 'c'}) EXPECT_NE(add_blob(megabyte_of(filler)), "");
  for (const std::string& name : names) {
    EXPECT_TRUE(dfp::InputFile(files_.path(name)).read_all() == megabyte_of('u')) << name;
  }
}

TEST_F(CacheTest, AWriteBeyondTheLimitOnFilesLeavesNothing) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{1000, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const Digest digest = add_blob(megabyte_of('a'));
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_EQ(digest, "");
  EXPECT_EQ(cache_.entries(), cache_.entries("secret"));
}

TEST_F(CacheTest, SeesAChangeThatKeepsTheSizeAndTheTime) {
  const std::string path = files_.write("model", megabyte_of('a'));
  const Digest first = digest_at(path);
  for (int round = 0; round < 6; ++round) {
    // Some changes come within a tick of the one before, and some after the digest was remembered.
    if (round % 3 == 2) let_settle();
    digest_at(path);
    test::flip_byte(path, 777);
    EXPECT_EQ(digest_at(path) == first, round % 2 == 1) << round;
  }
}

TEST_F(CacheTest, SeesWritesThroughAMapping) { expect_mapped_writes_to_be_seen("model"); }

TEST_F(CacheTest, SeesWritesThroughAMappingOnOverlayfs) {
  for (const char* folder : {"lower", "upper", "work", "merged"}) fs::create_directory(files_.path(folder));
  const std::string layers = fmt::format("lowerdir={},upperdir={},workdir={}", files_.path("lower"),
                                         files_.path("upper"), files_.path("work"));
  bool is_mounted = false;
  // Only this thread sees the mount.
  std::thread([&] {
    is_mounted = unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                 mount("overlay", files_.path("merged").c_str(), "overlay", 0, layers.c_str()) == 0;
    if (!is_mounted) return;
    expect_mapped_writes_to_be_seen("merged/model");
    umount(files_.path("merged").c_str());
  }).join();
  if (!is_mounted) GTEST_SKIP() << "this user cannot mount overlayfs here";
}

TEST_F(CacheTest, ReadsASettledFileOnce) {
  const std::string path = files_.write("model", megabyte_of('a'));
  let_settle();
  if (!platform::is_settled(dfp::InputFile(path).descriptor()))
    GTEST_SKIP() << "this file system's times are not trusted";
  const Digest digest = digest_at(path);
  const Descriptor unreadable(open(path.c_str(), O_PATH));
  EXPECT_EQ(Cache::open()->digest_of(unreadable.get()), digest);
  fs::remove(cache_.entries(".seen").at(0));
  EXPECT_EQ(Cache::open()->digest_of(unreadable.get()), "");
}

TEST_F(CacheTest, ABuildHasOneIdentityInMemoryAndOnDisk) {
  EXPECT_GE(platform::own_build_identity().size(), 8);
  EXPECT_EQ(platform::own_build_identity(), platform::build_identity_of("/proc/self/exe"));
  EXPECT_NE(platform::own_build_identity(), platform::build_identity_of("/bin/sh"));
  EXPECT_EQ(platform::build_identity_of(files_.write("text", megabyte_of('a'))), "");
}

TEST_F(CacheTest, KeepsNoProgramWhoseFilesChangedWhileItWasCompiled) {
  const std::string model = files_.write("model.onnx", "graph");
  const std::string data = files_.write("data", megabyte_of('a'));
  const auto write = [](const ProgramEntry::Sink& sink) { sink(std::as_bytes(std::span("program"))); };
  // A second flip undoes the first, and the compiler may have read the file between them.
  for (const auto& [changed, flips] : {std::pair(model, 1), {data, 1}, {model, 2}, {data, 2}, {data, 0}}) {
    let_settle();
    ProgramEntry entry("build", {"flag"}, model, std::nullopt);
    entry.add_data("data");
    for (int flip = 0; flip < flips; ++flip) test::flip_byte(changed, 0);
    EXPECT_EQ(entry.keep(write, {"remark"}).has_value(), flips == 0);
  }
  const std::optional<KeptProgram> kept = ProgramEntry("build", {"flag"}, model, std::nullopt).find();
  ASSERT_TRUE(kept);
  EXPECT_EQ(kept->remarks, std::vector<std::string>{"remark"});
  EXPECT_FALSE(ProgramEntry("another build", {"flag"}, model, std::nullopt).find());
  EXPECT_FALSE(ProgramEntry("build", {"another flag"}, model, std::nullopt).find());
}

}  // namespace
}  // namespace mxflow::cache
