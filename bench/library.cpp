// Feeds inserts of narrow rows through parser, decoder and adapter, reads every event, and prints the seconds taken.
#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "../tests/support/wire.hpp"
#include "rowtide/pgoutput/adapter.hpp"
#include "rowtide/pgoutput/parser.hpp"

namespace {

using namespace rowtide;
namespace wire = test::wire;

constexpr std::uint32_t table_id = 1;
constexpr std::int64_t distinct_rows = 1000;

std::string relation_message() {
  constexpr std::uint32_t int8_type = 20;
  constexpr std::uint32_t timestamp_type = 1114;
  return wire::relation(table_id, "history",
                        {{"id", int8_type, true},
                         {"account", wire::int4_type},
                         {"delta", wire::int4_type},
                         {"at", timestamp_type},
                         {"note", wire::text_type}});
}

std::string insert_message(std::int64_t row) {
  return wire::insert(table_id, {wire::text(std::to_string(1'000'000 + row)), wire::text(std::to_string(row * 97)),
                                 wire::text(std::to_string(row % 200 - 100)),
                                 wire::text("2026-03-14 15:09:26." + std::to_string(100'000 + row * 7)),
                                 wire::text("a note of about thirty bytes " + std::to_string(row))});
}

class Consumer {
 public:
  void feed(std::string_view bytes) {
    for (const pgoutput::Decoded& decoded : decoder_.decode(parser_.parse(bytes))) {
      const auto result = adapter_.normalize(decoded, Lsn{++position_});
      if (!result) continue;
      std::get<TransactionEnvelope>(*result).for_each(
          [&](const ChangeEvent& event) { key_sum_ += event.primary_key()[0].value.as_integer(); });
    }
  }

  [[nodiscard]] std::int64_t key_sum() const { return key_sum_; }

 private:
  pgoutput::Parser parser_;
  pgoutput::Decoder decoder_;
  pgoutput::SourceAdapter adapter_;
  std::uint64_t position_ = 0;
  std::int64_t key_sum_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: rowtide_bench_library TRANSACTIONS ROWS_IN_EACH\n";
    return 2;
  }
  const std::int64_t transactions = std::stoll(argv[1]);
  const std::int64_t rows_in_each = std::stoll(argv[2]);
  const std::string begin = wire::begin(1);
  const std::string commit = wire::commit();
  std::vector<std::string> inserts;
  for (std::int64_t row = 0; row < distinct_rows; ++row) inserts.push_back(insert_message(row));

  Consumer consumer;
  consumer.feed(relation_message());
  std::int64_t key_sum = 0;
  const auto started = std::chrono::steady_clock::now();
  for (std::int64_t transaction = 0; transaction < transactions; ++transaction) {
    consumer.feed(begin);
    for (std::int64_t count = 0; count < rows_in_each; ++count) {
      const std::int64_t row = (transaction * rows_in_each + count) % distinct_rows;
      consumer.feed(inserts[static_cast<std::size_t>(row)]);
      key_sum += 1'000'000 + row;
    }
    consumer.feed(commit);
  }
  if (consumer.key_sum() != key_sum) {
    std::cerr << "the events' keys are not those that went in\n";
    return 1;
  }
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count() << '\n';
}
