#include <gmock/gmock.h>

#include <set>
#include <sstream>

#include "pgoutput/shown.hpp"
#include "rowtide/pgoutput/decoder.hpp"
#include "rowtide/pgoutput/parser.hpp"
#include "support/postgres.hpp"

namespace rowtide::test {
namespace {

using namespace pgoutput;

std::vector<std::string> slot_messages(Sql& sql, const std::string& binary) {
  std::istringstream lines(
      sql("SELECT encode(data, 'hex') FROM pg_logical_slot_peek_binary_changes('s', NULL, NULL, 'proto_version', '3', "
          "'publication_names', 'p', 'messages', 'on', 'streaming', 'on', 'two_phase', 'on', 'binary', '" +
          binary + "')"));
  std::vector<std::string> messages;
  for (std::string hex; std::getline(lines, hex);) {
    std::string& bytes = messages.emplace_back();
    for (std::size_t at = 0; at < hex.size(); at += 2) bytes += static_cast<char>(std::stoi(hex.substr(at, 2), {}, 16));
  }
  return messages;
}

TEST(PgoutputDecoderOnAServer, ReadsEveryKindOfMessageInBothForms) {
  Server server(Words{"max_prepared_transactions=2"});
  Postgres sql(server);
  const std::string many_rows = "INSERT INTO t SELECT generate_series(100, 2000); ";
  for (const std::string& statement : Words{
           "CREATE DOMAIN price AS numeric; CREATE TABLE t (id int PRIMARY KEY, cost price, tags text[])",
           "CREATE PUBLICATION p FOR TABLE t; SELECT pg_replication_origin_create('east')",
           "SELECT pg_create_logical_replication_slot('s', 'pgoutput', false, true)",
           "INSERT INTO t VALUES (1, 2.50, '{a b}'); UPDATE t SET id = 2; DELETE FROM t",
           "SELECT pg_logical_emit_message(false, 'note', 'hello')",
           "BEGIN; INSERT INTO t VALUES (3); PREPARE TRANSACTION 'small'",
           "ROLLBACK PREPARED 'small'",
           "BEGIN; " + many_rows + "PREPARE TRANSACTION 'large'",
           "COMMIT PREPARED 'large'",
           "BEGIN; TRUNCATE t; " + many_rows + "SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; COMMIT",
           "SELECT pg_replication_origin_session_setup('east'); INSERT INTO t VALUES (4)",
       }) {
    sql(statement);
  }

  for (const std::string binary : {"false", "true"}) {
    Parser parser;
    Decoder decoder;
    std::set<std::size_t> kinds;
    Words rows;
    for (const std::string& bytes : slot_messages(sql, binary)) {
      const Message message = parser.parse(bytes);
      kinds.insert(message.index());
      for (const Decoded& event : decoder.decode(message)) {
        const auto* change = std::get_if<Change>(&event);
        if (change == nullptr || rows.size() == 4) continue;
        rows.push_back(shown(change->row.old_values) + " > " + shown(change->row.new_values));
      }
    }
    EXPECT_EQ(kinds.size(), std::variant_size_v<Message>);
    EXPECT_THAT(rows, testing::ElementsAre(R"( > integer:1 numeric:2.50 text:{"a b"})",
                                           R"(integer:1 absent absent > integer:2 numeric:2.50 text:{"a b"})",
                                           "integer:2 absent absent > ", " > text:note bytes:hello"));
  }
}

}  // namespace
}  // namespace rowtide::test
