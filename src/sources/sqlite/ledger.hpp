#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "pipeline/sink.hpp"
#include "sources/sqlite/database.hpp"

namespace rowtide::sqlite {

/// A separately ordered part of the ledger.
enum class Shelf : std::int64_t {};

/// Names one committed state of the ledger. Drawn at random, so that two histories never share one.
enum class LedgerMark : std::int64_t { empty = 0 };

/// What a damaged ledger does, besides throwing.
enum class DamagePolicy : std::uint8_t {
  /// The error is `stale`, and the next start builds a new one.
  remove,
  keep,
};

/// What the sink has been given: ordered, checksummed pages of bytes in a SQLite file of rowtide's own.
///
/// The ledger commits before the sink does, and can undo commits that the sink never made, so the two agree after any
/// crash.
class Ledger {
 public:
  struct Page {
    std::string key;
    std::string bytes;
  };

  /// With Durability::later, a loss of power may take back the last commits.
  Ledger(std::filesystem::path path, Durability durability, DamagePolicy damage_policy);

  [[nodiscard]] bool knows(LedgerMark mark) { return step_of(mark).has_value(); }
  /// Returns to the state that `mark` names. If that is not possible, empties the ledger and returns false.
  bool rewind(LedgerMark mark);
  LedgerMark commit();
  void rollback();
  /// Says that the sink has every commit so far, so that none will be rewound.
  void settle();
  [[nodiscard]] bool has_changes() const { return changed_; }

  static Shelf shelf(std::string_view name);
  std::optional<Page> at_or_before(Shelf shelf, std::string_view key);
  std::optional<Page> at_or_after(Shelf shelf, std::string_view key);
  /// Empty if there is no such page.
  std::string get(Shelf shelf, std::string_view key);
  /// In the order of their keys.
  void for_each(Shelf shelf, const std::function<void(std::string_view key, std::string_view bytes)>& visit);
  void put(Shelf shelf, std::string_view key, std::string_view bytes);
  void erase(Shelf shelf, std::string_view key);
  void clear(Shelf shelf);

  /// For work that must not be bounded by memory: temporary tables live here.
  Statement& statement(const std::string& sql);
  [[noreturn]] void fail_damaged(std::string_view reason) const;

 private:
  [[nodiscard]] Error damaged(std::string_view reason) const;
  [[nodiscard]] Error explain(int code, std::string_view message) const;
  std::optional<std::int64_t> step_of(LedgerMark mark);
  std::optional<Page> find(const std::string& sql, Shelf shelf, std::string_view key);
  [[nodiscard]] Page read_page(const Statement& query, Shelf shelf) const;
  void remember(Shelf shelf, std::string_view key);

  std::random_device entropy_;
  std::filesystem::path path_;
  DamagePolicy damage_policy_;
  Database database_;
  std::map<std::string, Statement> statements_;
  /// The number of the commit in the making.
  std::int64_t step_ = 1;
  bool changed_ = false;
};

}  // namespace rowtide::sqlite
