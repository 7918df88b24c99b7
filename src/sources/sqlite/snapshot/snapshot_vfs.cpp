#include "sources/sqlite/snapshot/snapshot_vfs.hpp"

#include <algorithm>
#include <span>

#include "change/bytes.hpp"

namespace rowtide::sqlite {
namespace {

struct SnapshotFile : sqlite3_file {
  SnapshotSlot* slot;
};

SnapshotSlot*& get_slot(sqlite3_file* file) { return static_cast<SnapshotFile*>(file)->slot; }

/// Makes the header that of a rollback-journal database, whose change counter tells SQLite when to drop its cache.
std::string rewrite_header(std::string page, std::uint64_t version) {
  constexpr std::size_t format_versions_offset = 18;
  constexpr std::size_t change_counter_offset = 24;
  // The stored page count is valid if this number equals the change counter.
  constexpr std::size_t valid_for_offset = 92;
  if (page.substr(format_versions_offset, 2) == "\2\2") page.replace(format_versions_offset, 2, "\1\1");
  std::string counter;
  put_int(counter, static_cast<std::uint32_t>(version));
  const bool has_page_count =
      page.substr(change_counter_offset, counter.size()) == page.substr(valid_for_offset, counter.size());
  page.replace(change_counter_offset, counter.size(), counter);
  if (!has_page_count) counter.front() = static_cast<char>(~counter.front());
  return page.replace(valid_for_offset, counter.size(), counter);
}

void copy_bytes(Snapshot& snapshot, std::uint64_t offset, std::span<char> output) {
  while (!output.empty()) {
    const auto page = static_cast<PageNumber>((offset / snapshot.get_page_size()) + 1);
    std::string first_page;
    std::string_view bytes = snapshot.read_page(page);
    if (page == 1) bytes = first_page = rewrite_header(std::string(bytes), snapshot.get_layout().version);
    const std::size_t count = bytes.copy(output.data(), output.size(), offset % snapshot.get_page_size());
    output = output.subspan(count);
    offset += count;
  }
}

int read_file(sqlite3_file* file, void* buffer, int size, sqlite3_int64 offset) noexcept {
  const std::span output(static_cast<char*>(buffer), static_cast<std::size_t>(size));
  SnapshotSlot* const slot = get_slot(file);
  if (slot == nullptr) {
    std::ranges::fill(output, '\0');
    return SQLITE_IOERR_SHORT_READ;
  }
  try {
    copy_bytes(slot->snapshot.value(), static_cast<std::uint64_t>(offset), output);
    return SQLITE_OK;
  } catch (...) {
    slot->error = std::current_exception();
    return SQLITE_IOERR_READ;
  }
}

int get_file_size(sqlite3_file* file, sqlite3_int64* size) noexcept {
  const SnapshotSlot* const slot = get_slot(file);
  *size = slot != nullptr && slot->snapshot ? static_cast<sqlite3_int64>(slot->snapshot->get_byte_count()) : 0;
  return SQLITE_OK;
}

template <int Result>
constexpr auto return_constant = [](auto... /*arguments*/) noexcept { return Result; };

constexpr sqlite3_io_methods snapshot_methods{.iVersion = 1,
                                              .xClose = return_constant<SQLITE_OK>,
                                              .xRead = read_file,
                                              .xWrite = return_constant<SQLITE_READONLY>,
                                              .xTruncate = return_constant<SQLITE_READONLY>,
                                              .xSync = return_constant<SQLITE_OK>,
                                              .xFileSize = get_file_size,
                                              .xLock = return_constant<SQLITE_OK>,
                                              .xUnlock = return_constant<SQLITE_OK>,
                                              // It is only called for a journal that exists.
                                              .xCheckReservedLock = return_constant<SQLITE_IOERR_CHECKRESERVEDLOCK>,
                                              .xFileControl = return_constant<SQLITE_NOTFOUND>,
                                              .xSectorSize = return_constant<0>,
                                              .xDeviceCharacteristics = return_constant<0>};

int open_file(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* output_flags) noexcept {
  if ((flags & SQLITE_OPEN_MAIN_DB) == 0) {
    // A temporary file, as for a sort.
    sqlite3_vfs* const system_vfs = sqlite3_vfs_find(nullptr);
    return system_vfs->xOpen(system_vfs, name, file, flags, output_flags);
  }
  file->pMethods = &snapshot_methods;
  get_slot(file) = nullptr;
  if (output_flags != nullptr) *output_flags = flags;
  return SQLITE_OK;
}

sqlite3_vfs create_vfs() {
  sqlite3_vfs vfs = *sqlite3_vfs_find(nullptr);
  vfs.zName = "rowtide_snapshot";
  vfs.szOsFile = std::max<int>(vfs.szOsFile, sizeof(SnapshotFile));
  vfs.xOpen = open_file;
  vfs.xAccess = [](sqlite3_vfs*, const char*, int, int* exists) noexcept { return *exists = 0; };
  return vfs;
}

}  // namespace

const char* get_snapshot_uri() {
  static sqlite3_vfs vfs = create_vfs();
  [[maybe_unused]] static const int result = sqlite3_vfs_register(&vfs, 0);
  return "file:/snapshot?vfs=rowtide_snapshot";
}

void attach_snapshot_slot(sqlite3* connection, SnapshotSlot& slot) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  get_slot(file) = &slot;
}

}  // namespace rowtide::sqlite
