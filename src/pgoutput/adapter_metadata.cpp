#include "pgoutput/adapter_metadata.hpp"

#include <array>
#include <utility>

namespace rowtide::pgoutput {
namespace {

Metadata facts_of_message(const char* name) {
  Metadata facts;
  facts["source"] = std::string("pgoutput");
  facts["pgoutput_event"] = std::string(name);
  return facts;
}

Metadata facts_of_event(const ChangeEvent& event) {
  static constexpr std::array message_by_operation{"Insert", "Update", "Delete", "Truncate", "Message"};
  Metadata facts = facts_of_message(message_by_operation.at(static_cast<std::size_t>(event.operation())));
  if (event.operation() != Operation::message) facts["relation_id"] = std::int64_t{event.relation()->id};
  std::vector<std::string> unchanged;
  for (const Field field : event.new_values()) {
    if (field.value.is_absent()) unchanged.emplace_back(field.name);
  }
  if (!unchanged.empty()) facts["unchanged"] = std::move(unchanged);
  return facts;
}

// Streamed and prepared transactions say "Commit" too: how one travelled must not show.
Metadata facts_of_envelope(const TransactionEnvelope& envelope) {
  Metadata facts = facts_of_message("Commit");
  facts["transaction_end_lsn"] = to_string(envelope.end_lsn());
  return facts;
}

}  // namespace

std::shared_ptr<const MetadataSource> metadata_source(MetadataBuilder builder) {
  auto source = std::make_shared<MetadataSource>();
  source->of_envelope = facts_of_envelope;
  source->of_event = [builder = std::move(builder)](const ChangeEvent& event) {
    Metadata facts;
    if (builder) facts = builder(event);
    facts.merge(facts_of_event(event));
    return facts;
  };
  return source;
}

}  // namespace rowtide::pgoutput
