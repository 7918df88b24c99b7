#include "sources/sqlite/bookmark.hpp"

#include <sstream>

#include "change/bytes.hpp"
#include "change/fail.hpp"
#include "sources/sqlite/reflect.hpp"

namespace rowtide::sqlite {

FileMarks FileMarks::read(SourceFile& file) {
  constexpr std::size_t change_counter_offset = 24;
  const Database& database = file.database();
  const std::string sum_sequences = "SELECT total(seq) FROM sqlite_sequence";
  return {.identity = file.get_snapshot().get_layout().status.identity,
          .change_counter =
              ByteReader(file.get_snapshot().read_page(1).substr(change_counter_offset)).take_int<std::uint32_t>(),
          .schema_version = database.integer("PRAGMA schema_version"),
          .schema_hash = sqlite::schema_hash(database),
          .page_count = database.integer("PRAGMA auto_vacuum") == 0 ? database.integer("PRAGMA page_count") : 0,
          .sequence_sum = database.compiles(sum_sequences) ? database.integer(sum_sequences) : 0};
}

bool FileMarks::breaks_with(const FileMarks& earlier) const {
  if (earlier.identity.empty()) return false;
  if (identity != earlier.identity || change_counter < earlier.change_counter) return true;
  if (schema_version < earlier.schema_version) return true;
  // Only VACUUM shrinks a file, and it moves the schema cookie on.
  if (schema_version == earlier.schema_version) {
    return schema_hash != earlier.schema_hash || page_count < earlier.page_count;
  }
  // SQLite's backup interface, behind `.restore`, moves the cookie on too; but it takes the sequences back.
  return schema_hash == earlier.schema_hash && sequence_sum < earlier.sequence_sum;
}

Rewrite FileMarks::find_rewrite(const FileMarks& earlier) const {
  const bool has_one_new_cookie = schema_hash == earlier.schema_hash && schema_version == earlier.schema_version + 1;
  if (earlier.identity.empty() || (!has_one_new_cookie && (page_count == 0 || page_count >= earlier.page_count)))
    return Rewrite::none;
  return has_one_new_cookie && change_counter == earlier.change_counter + 1 ? Rewrite::alone : Rewrite::among_commits;
}

Position Bookmark::encode() const {
  return {fmt::format("{} {} {} {} {} {} {} {} {}", static_cast<std::int64_t>(ledger), generation, complete_at,
                      file.identity, file.change_counter, file.schema_version, file.schema_hash, file.page_count,
                      file.sequence_sum)};
}

Bookmark Bookmark::decode(const Position& position) {
  Bookmark bookmark;
  if (position.text.empty()) return bookmark;
  FileMarks& file = bookmark.file;
  std::int64_t ledger = 0;
  std::istringstream fields(position.text);
  fields >> ledger >> bookmark.generation >> bookmark.complete_at >> file.identity >> file.change_counter >>
      file.schema_version >> file.schema_hash >> file.page_count >> file.sequence_sum;
  // A position that cannot be read matches no ledger, so every table is compared with the target.
  if (!fields) return {.ledger = LedgerMark{-1}};
  bookmark.ledger = LedgerMark{ledger};
  return bookmark;
}

}  // namespace rowtide::sqlite
