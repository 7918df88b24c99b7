// Prints the table and key of each change to a publication, from now until it is interrupted.
#include <iostream>
#include <rowtide/error.hpp>
#include <rowtide/pgoutput/adapter.hpp>
#include <rowtide/pgoutput/client.hpp>
#include <rowtide/pgoutput/parser.hpp>

namespace {

using namespace rowtide;

void print(const ChangeEvent& event) {
  std::cout << std::get<std::string>(event.metadata().at("pgoutput_event")) << ' ' << event.table();
  for (const auto [name, value] : event.primary_key()) {
    if (value.has_bytes()) std::cout << ' ' << name << '=' << value.as_bytes();
    if (value.kind() == ValueKind::integer) std::cout << ' ' << name << '=' << value.as_integer();
  }
  std::cout << '\n';
}

void follow(const std::string& url, const std::string& publication) {
  pgoutput::Client client(url);
  client.create_slot("print_changes", pgoutput::SlotLife::temporary);
  client.start({.slot = "print_changes", .publication = publication, .messages = false});
  std::cerr << "listening\n";

  pgoutput::Parser parser;
  pgoutput::Decoder decoder(client.type_lookup());
  pgoutput::SourceAdapter adapter;
  while (true) {
    const auto received = client.receive(std::chrono::seconds{1});
    if (!received) continue;
    if (received->data.empty()) {
      // A quiet publication would otherwise make the server keep its log.
      if (adapter.open_transactions() == 0) client.acknowledge(received->position);
      continue;
    }
    for (const pgoutput::Decoded& decoded : decoder.decode(parser.parse(received->data))) {
      const auto result = adapter.normalize(decoded, received->position);
      if (!result) continue;
      // With logical messages off, every change is in a transaction.
      const auto& transaction = std::get<TransactionEnvelope>(*result);
      transaction.for_each(print);
      std::cout << "Commit\n" << std::flush;
      client.acknowledge(transaction.end_lsn());
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: print_changes URL PUBLICATION\n";
    return 2;
  }
  try {
    follow(argv[1], argv[2]);
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
