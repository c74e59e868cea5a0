// Finding the linker's hash among the notes of an ELF file.
#include "dfp-format/platform/build_identity.h"

#include <link.h>

#include <algorithm>
#include <cstring>

#include "dfp-format/platform/files.h"

namespace mxflow::platform {
namespace {

using namespace std::string_view_literals;
using Segment = ElfW(Phdr);

std::string identity_among(std::string_view notes, const Segment& segment) {
  const uint64_t unit = segment.p_align == 8 ? 8 : 4;
  const auto aligned = [&](uint64_t size) { return (size + unit - 1) / unit * unit; };
  for (ElfW(Nhdr) note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const uint64_t start = aligned(sizeof note + note.n_namesz);
    if (start + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note, note.n_namesz) == "GNU\0"sv) {
      return std::string(notes.substr(start, note.n_descsz));
    }
    notes.remove_prefix(std::min<uint64_t>(aligned(start + note.n_descsz), notes.size()));
  }
  return {};
}

int look_into(dl_phdr_info* object, size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const uintptr_t here = reinterpret_cast<uintptr_t>(&look_into) - object->dlpi_addr;
  const auto holds_this_code = [&](const Segment& segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_this_code)) return 0;
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const auto* notes = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
    *static_cast<std::string*>(result) += identity_among({notes, segment.p_filesz}, segment);
  }
  return 1;
}

}  // namespace

std::string own_build_identity() {
  std::string identity;
  dl_iterate_phdr(look_into, &identity);
  return identity;
}

std::string build_identity_of(const std::string& path) {
  const Descriptor file = open_for_reading(path);
  const std::optional<FileStatus> status = status_of(file.get());
  const auto read = [&](uint64_t offset, auto things) {
    return read_at(file.get(), offset, std::as_writable_bytes(things)) == static_cast<int64_t>(things.size_bytes());
  };
  ElfW(Ehdr) header{};
  if (!status || !read(0, std::span(&header, 1)) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
  std::string identity;
  for (size_t index = 0; index < header.e_phnum; ++index) {
    Segment segment{};
    if (!read(header.e_phoff + index * sizeof segment, std::span(&segment, 1))) return {};
    if (segment.p_type != PT_NOTE || segment.p_filesz > status->size) continue;
    std::string notes(segment.p_filesz, '\0');
    if (!read(segment.p_offset, std::span(notes))) return {};
    identity += identity_among(notes, segment);
  }
  return identity;
}

}  // namespace mxflow::platform
