#include "sources/sqlite/ledger.hpp"

#include <fcntl.h>

#include "change/fail.hpp"
#include "change/file.hpp"
#include "change/hash.hpp"
#include "sources/sqlite/snapshot/file_status.hpp"

namespace rowtide::sqlite {
namespace {

constexpr std::int64_t format_version = 1;

// `undo` holds each page as it was before a step, with NULL for one that did not exist.
constexpr const char* create_tables = R"(
  CREATE TABLE pages(shelf INTEGER, key BLOB, checksum INTEGER, bytes BLOB, UNIQUE(shelf, key));
  CREATE TABLE undo(step INTEGER, shelf INTEGER, key BLOB, checksum INTEGER, bytes BLOB, UNIQUE(shelf, key, step));
  CREATE TABLE steps(step INTEGER PRIMARY KEY, mark INTEGER);
  INSERT INTO steps VALUES (0, 0);)";

Value value_of(Shelf shelf) { return Value::integer(static_cast<std::int64_t>(shelf)); }

std::int64_t checksum(Shelf shelf, std::string_view key, std::string_view bytes) {
  return static_cast<std::int64_t>(stable_hash(bytes, stable_hash(key, static_cast<std::uint64_t>(shelf))));
}

/// SQLite would make the file readable for all. Its journal takes the file's mode.
std::string made_private(const std::filesystem::path& path) {
  const File created(path, O_RDWR | O_CREAT);
  return path.string();
}

}  // namespace

Ledger::Ledger(std::filesystem::path path, Durability durability, DamagePolicy damage_policy)
    : path_(std::move(path)),
      damage_policy_(damage_policy),
      database_(made_private(path_), SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
                [this](int code, std::string_view message) { return explain(code, message); }) {
  database_.execute(R"(PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 4096; PRAGMA journal_mode = WAL;
                       PRAGMA secure_delete = OFF; PRAGMA cache_size = -16000;
                       PRAGMA journal_size_limit = 33554432; PRAGMA temp.cache_size = -32000)");
  database_.execute(fmt::format("PRAGMA synchronous = {}; BEGIN", durability == Durability::now ? "FULL" : "NORMAL"));
  const std::int64_t version = database_.integer("PRAGMA user_version");
  if (version > format_version) {
    fail(ErrorKind::failed, "{} was written by a newer rowtide. Upgrade this one", path_.string());
  }
  if (version == 0) database_.execute(fmt::format("{} PRAGMA user_version = {}", create_tables, format_version));
  database_.execute(R"(CREATE TEMP TABLE keys(key BLOB PRIMARY KEY, detail) WITHOUT ROWID; COMMIT; BEGIN)");
}

std::optional<std::int64_t> Ledger::step_of(LedgerMark mark) {
  Statement& find_step = statement("SELECT step FROM steps WHERE mark = ?");
  const bool known = find_step.bind({Value::integer(static_cast<std::int64_t>(mark))}).step();
  const auto step = known ? std::optional{find_step.integer(0)} : std::nullopt;
  find_step.reset();
  return step;
}

bool Ledger::rewind(LedgerMark mark) {
  const auto step = step_of(mark);
  step_ = step.value_or(0) + 1;
  if (step) {
    // Replacing from the latest step to the earliest leaves each page as the earliest found it.
    database_.execute(fmt::format(R"(
      REPLACE INTO pages SELECT shelf, key, checksum, bytes FROM undo WHERE step >= {0} ORDER BY step DESC;
      DELETE FROM pages WHERE (shelf, key) IN (SELECT shelf, key FROM undo WHERE step >= {0}) AND checksum IS NULL;
      DELETE FROM undo WHERE step >= {0}; DELETE FROM steps WHERE step >= {0})",
                                  step_));
  } else {
    database_.execute("DELETE FROM pages; DELETE FROM undo; DELETE FROM steps");
    statement("INSERT INTO steps VALUES (0, ?)").bind({Value::integer(static_cast<std::int64_t>(mark))}).step();
  }
  database_.execute("COMMIT; BEGIN");
  return step.has_value();
}

LedgerMark Ledger::commit() {
  const std::int64_t mark = std::uniform_int_distribution<std::int64_t>{1}(entropy_);
  statement("INSERT INTO steps VALUES (?, ?)").bind({Value::integer(step_), Value::integer(mark)}).step();
  database_.execute("COMMIT; BEGIN");
  ++step_;
  changed_ = false;
  return LedgerMark{mark};
}

void Ledger::rollback() {
  database_.execute("ROLLBACK; BEGIN");
  changed_ = false;
}

void Ledger::settle() {
  database_.execute(fmt::format("DELETE FROM undo; DELETE FROM steps WHERE step < {}; COMMIT; BEGIN", step_ - 1));
}

Shelf Ledger::shelf(std::string_view name) {
  // Named by hash, so that a shelf needs no record of its own that a rollback could take away.
  return Shelf{static_cast<std::int64_t>(stable_hash(name))};
}

std::optional<Ledger::Page> Ledger::at_or_before(Shelf shelf, std::string_view key) {
  return find("SELECT key, bytes, checksum FROM pages WHERE shelf = ? AND key <= ? ORDER BY key DESC", shelf, key);
}

std::optional<Ledger::Page> Ledger::at_or_after(Shelf shelf, std::string_view key) {
  return find("SELECT key, bytes, checksum FROM pages WHERE shelf = ? AND key >= ? ORDER BY key", shelf, key);
}

std::string Ledger::get(Shelf shelf, std::string_view key) {
  const auto page = at_or_after(shelf, key);
  return page && page->key == key ? page->bytes : "";
}

void Ledger::for_each(Shelf shelf, const std::function<void(std::string_view key, std::string_view bytes)>& visit) {
  Statement& query = statement("SELECT key, bytes, checksum FROM pages WHERE shelf = ? ORDER BY key");
  for (query.bind({value_of(shelf)}); query.step();) {
    const Page page = read_page(query, shelf);
    visit(page.key, page.bytes);
  }
}

void Ledger::put(Shelf shelf, std::string_view key, std::string_view bytes) {
  remember(shelf, key);
  // REPLACE would move the row to the end of the file, and so rewrite its neighbours and the index too. An upsert,
  // which could abort, would write each page to a statement journal first.
  const std::array page{value_of(shelf), Value::bytes(key), Value::integer(checksum(shelf, key, bytes)),
                        Value::bytes(bytes)};
  statement("UPDATE OR FAIL pages SET checksum = ?3, bytes = ?4 WHERE shelf = ?1 AND key = ?2").bind(page).step();
  if (sqlite3_changes(database_.get()) == 0)
    statement("INSERT OR FAIL INTO pages VALUES (?, ?, ?, ?)").bind(page).step();
}

void Ledger::erase(Shelf shelf, std::string_view key) {
  remember(shelf, key);
  statement("DELETE FROM pages WHERE shelf = ? AND key = ?").bind({value_of(shelf), Value::bytes(key)}).step();
}

void Ledger::clear(Shelf shelf) {
  changed_ = true;
  statement("INSERT OR IGNORE INTO undo SELECT ?, * FROM pages WHERE shelf = ?")
      .bind({Value::integer(step_), value_of(shelf)})
      .step();
  statement("DELETE FROM pages WHERE shelf = ?").bind({value_of(shelf)}).step();
}

Statement& Ledger::statement(const std::string& sql) {
  return statements_.try_emplace(sql, database_, sql).first->second;
}

void Ledger::fail_damaged(std::string_view reason) const { throw damaged(reason); }

Error Ledger::damaged(std::string_view reason) const {
  if (damage_policy_ == DamagePolicy::keep) {
    return {ErrorKind::failed,
            fmt::format("cannot use the ledger {} ({}), which is the only record of the delivered events. If it is "
                        "damaged, restore it, or run with --recopy to deliver every row again",
                        path_.string(), reason)};
  }
  std::filesystem::remove(append_suffix(path_, "-wal"));
  std::filesystem::remove(path_);
  return {ErrorKind::stale, fmt::format("the ledger {} is damaged ({}), and was removed", path_.string(), reason)};
}

Error Ledger::explain(int code, std::string_view message) const {
  const int primary = code & UINT8_MAX;
  if (primary == SQLITE_CORRUPT || primary == SQLITE_NOTADB || primary == SQLITE_ERROR ||
      primary == SQLITE_CONSTRAINT) {
    return damaged(message);
  }
  if (primary == SQLITE_CANTOPEN && (errno == EMFILE || errno == ENFILE)) {
    return {ErrorKind::failed,
            fmt::format("cannot use the ledger {}: {}. {}", path_.string(), system_reason(), open_file_limit_advice)};
  }
  return {ErrorKind::failed, fmt::format("cannot use the ledger {}: {}. Check the space and permissions there and in "
                                         "the temporary folder, or choose another --state-dir",
                                         path_.string(), message)};
}

std::optional<Ledger::Page> Ledger::find(const std::string& sql, Shelf shelf, std::string_view key) {
  Statement& query = statement(sql);
  if (!query.bind({value_of(shelf), Value::bytes(key)}).step()) return std::nullopt;
  Page page = read_page(query, shelf);
  query.reset();
  return page;
}

Ledger::Page Ledger::read_page(const Statement& query, Shelf shelf) const {
  Page page{.key = query.text(0), .bytes = query.text(1)};
  if (query.integer(2) != checksum(shelf, page.key, page.bytes)) fail_damaged("a checksum is wrong");
  return page;
}

void Ledger::remember(Shelf shelf, std::string_view key) {
  changed_ = true;
  statement(R"(INSERT OR IGNORE INTO undo
               SELECT ?1, ?2, ?3, checksum, bytes FROM (SELECT 1) LEFT JOIN pages ON shelf = ?2 AND key = ?3)")
      .bind({Value::integer(step_), value_of(shelf), Value::bytes(key)})
      .step();
}

}  // namespace rowtide::sqlite
