#include "support/random_writer.hpp"

#include <fmt/core.h>

#include <array>

namespace rowtide::test {
namespace {

constexpr std::array<std::string_view, 6> shapes{
    "(k INTEGER PRIMARY KEY, n INT, body TEXT)",
    "(k TEXT PRIMARY KEY, n INT, body TEXT)",
    "(k INT, n INT, body TEXT)",
    "(k INT PRIMARY KEY, n INT, body TEXT) WITHOUT ROWID",
    "(body TEXT, k TEXT COLLATE NOCASE, n INT, part INT DEFAULT 1, PRIMARY KEY(part DESC, k)) WITHOUT ROWID",
    "(k INT UNIQUE, n INT, body TEXT, id INTEGER PRIMARY KEY AUTOINCREMENT)"};

}  // namespace

RandomWriter::RandomWriter(Sqlite& app, Random& random, int rows) : app_(app), random_(random), rows_(rows) {
  for (std::size_t count = 0; count < shapes.size(); ++count) create_table();
}

void RandomWriter::create_table() {
  app_(
      fmt::format("BEGIN; CREATE TABLE t{0}{1}; {2} INSERT INTO t{0}(k, n, body) "
                  "SELECT i * 2, i, printf('%.*c', iif(i % 97 = 0, 9000, i % 60), 'b') FROM n; COMMIT",
                  tables_, shapes.at(static_cast<std::size_t>(tables_) % shapes.size()), with_numbers(rows_)));
  ++tables_;
}

std::string RandomWriter::table() { return fmt::format("t{}", random_.below(tables_)); }

std::string RandomWriter::value() {
  if (random_.one_in(40)) return random_.pick({"0.25", "'word'", "''", "NULL"});
  return std::to_string(random_.below(1000));
}

std::string RandomWriter::some_rows() {
  const int first = random_.below(rows_ * 2);
  if (random_.one_in(6)) return fmt::format("k % {} = 0", 7 + random_.below(90));
  return fmt::format("k + 0 BETWEEN {} AND {}", first, first + (random_.one_in(5) ? random_.below(rows_ / 2) : 2));
}

void RandomWriter::change_rows() {
  const std::string name = table();
  switch (random_.below(9)) {
    case 0:
    case 1:
      app_(fmt::format("{} REPLACE INTO {}(k, n, body) SELECT i + {}, {}, printf('%.{}c', 'r') FROM n",
                       with_numbers(1 + random_.below(random_.one_in(4) ? 200 : 3)), name, random_.below(rows_ * 3),
                       value(), random_.one_in(8) ? 5000 : 1 + random_.below(300)));
      break;
    case 2: app_(fmt::format("UPDATE {} SET n = {} WHERE {}", name, value(), some_rows())); break;
    case 3: app_(fmt::format("DELETE FROM {} WHERE {}", name, some_rows())); break;
    case 4:
      app_(fmt::format("UPDATE OR REPLACE {} SET k = k + {} WHERE {}", name, random_.below(rows_), some_rows()));
      break;
    case 5:
      // The same length, so that only the last overflow page is written.
      app_(fmt::format(
          "UPDATE {} SET body = substr(body, 1, length(body) - 3) || '{}' WHERE length(body) > 4000 AND k % 3 = {}",
          name, 100 + random_.below(900), random_.below(3)));
      break;
    case 6: app_(fmt::format("BEGIN; UPDATE {} SET body = body || 'undone'; ROLLBACK", name)); break;
    case 7:
      app_(fmt::format("UPDATE {} SET body = printf('%.{}c', 'u') WHERE {}", name, 1 + random_.below(1500),
                       some_rows()));
      break;
    default: app_(fmt::format("DELETE FROM {}{}", name, random_.one_in(12) ? "" : " WHERE " + some_rows()));
  }
}

void RandomWriter::change_schema() {
  const std::string name = table();
  switch (random_.below(5)) {
    case 0: create_table(); break;
    case 1: app_(fmt::format("ALTER TABLE {} ADD c{} INT DEFAULT {}", name, ++columns_, value())); break;
    case 2: app_(fmt::format("CREATE INDEX IF NOT EXISTS {0}_n ON {0}(n)", name)); break;
    case 3: app_(fmt::format("DROP INDEX IF EXISTS {}_n", name)); break;
    default:
      app_(
          fmt::format("BEGIN; CREATE TABLE rebuilt{1}; REPLACE INTO rebuilt(k, n, body) SELECT k, n, body FROM {0}; "
                      "DROP TABLE {0}; ALTER TABLE rebuilt RENAME TO {0}; COMMIT",
                      name, shapes.at(static_cast<std::size_t>(random_.below(shapes.size())))));
  }
}

void RandomWriter::maintain() {
  if (random_.one_in(5)) return app_.close();
  app_(random_.pick({"VACUUM", "PRAGMA incremental_vacuum(20)", "PRAGMA wal_checkpoint(PASSIVE)",
                     "PRAGMA wal_checkpoint(FULL)", "PRAGMA wal_checkpoint(RESTART)", "PRAGMA wal_checkpoint(TRUNCATE)",
                     "PRAGMA wal_autocheckpoint = 15", "PRAGMA journal_size_limit = 20000"}));
}

void RandomWriter::act() {
  if (random_.one_in(20)) return change_schema();
  if (random_.one_in(10)) return maintain();
  change_rows();
}

}  // namespace rowtide::test
