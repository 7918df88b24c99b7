#include "pipeline/state_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "change/hash.hpp"
#include "observe/log.hpp"

namespace rowtide {
namespace {

namespace fs = std::filesystem;

std::string short_name(std::initializer_list<std::string_view> parts) {
  std::string bytes;
  for (const std::string_view part : parts) put_sized(bytes, part);
  return fmt::format("{:016x}", stable_hash(bytes));
}

fs::path from_environment(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

bool make_private(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  ::mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == ::geteuid() &&
         ::access(folder.c_str(), W_OK) == 0;
}

/// The same for every attempt of this process, and gone when that exits.
fs::path ephemeral_folder(const Plan& plan) {
  static fs::path folder;
  if (!folder.empty()) return folder;
  const fs::path root = plan.state_dir.empty() ? fs::temp_directory_path() : plan.state_dir;
  std::error_code ignored;
  fs::create_directories(root, ignored);
  std::string name = root / "rowtide-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    fail(ErrorKind::failed, "cannot make a folder in {}: {}. Give --state-dir a folder that this user owns",
         root.string(), system_reason());
  }
  folder = name;
  const auto remove = [] {
    std::error_code unreported;
    fs::remove_all(folder, unreported);
  };
  static_cast<void>(std::atexit(remove));
  static_cast<void>(std::at_quick_exit(remove));
  return folder;
}

fs::path state_root(const Plan& plan) {
  if (!plan.state_dir.empty()) return plan.state_dir;
  const fs::path home = from_environment("XDG_STATE_HOME");
  return (home.is_absolute() ? home : from_environment("HOME") / ".local/state") / "rowtide";
}

fs::path homeless_folder(const std::string& name) {
  return fs::temp_directory_path() / fmt::format("rowtide-{}-{}", ::geteuid(), name);
}

struct flock whole_file() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET}; }

fs::path create_state_directory(const Plan& plan, const std::string& name, StateRole role) {
  if (plan.ephemeral) return ephemeral_folder(plan);
  const fs::path root = state_root(plan);
  if ((root.is_absolute() || !plan.state_dir.empty()) && make_private(root / name)) return root / name;

  // A hardened service often has no home directory. A reboot empties the temporary one, so only a cache may go there.
  fs::path temporary = homeless_folder(name);
  if (!plan.state_dir.empty() || role == StateRole::only_record || !make_private(temporary)) {
    fail(ErrorKind::failed,
         "cannot write to the state directory {}. Give --state-dir a persistent directory that this user owns{}",
         (root / name).string(),
         fs::exists(temporary) ? fmt::format(", and move {} into it as {}", temporary.string(), name) : "");
  }
  log::info("{} is not writable, so the state is kept in {}", root.string(), temporary.string());
  return temporary;
}

}  // namespace

std::string pipeline_id(const Plan& plan, const std::string& source_identity) {
  return short_name({source_identity, plan.schema, plan.instance, plan.name});
}

std::string folder_name(const Plan& plan, const std::string& source_identity, const std::string& target_identity) {
  return short_name({pipeline_id(plan, source_identity), target_identity});
}

std::optional<fs::path> find_state_folder(const Plan& plan, const std::string& name) {
  if (fs::exists(state_root(plan) / name)) return state_root(plan) / name;
  if (plan.state_dir.empty() && fs::exists(homeless_folder(name))) return homeless_folder(name);
  return std::nullopt;
}

bool is_in_use(const fs::path& state_folder) {
  const std::optional<File> lock = File::try_open(state_folder / "lock", O_RDONLY);
  struct flock range = whole_file();
  return lock && ::fcntl(lock->descriptor(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

StateFolder::StateFolder(const Plan& plan, const std::string& source_identity, const std::string& target_identity,
                         StateRole role)
    : path_(create_state_directory(plan, folder_name(plan, source_identity, target_identity), role)),
      lock_(path_ / "lock", O_RDWR | O_CREAT) {
  if (struct flock range = whole_file(); ::fcntl(lock_.descriptor(), F_OFD_SETLK, &range) != 0) {
    fail(ErrorKind::failed, "another rowtide is already running this pipeline (it holds {}). Stop that one first",
         (path_ / "lock").string());
  }
}

}  // namespace rowtide
