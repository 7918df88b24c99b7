#include "sinks/kafka/kafka_outlet.hpp"

#include "change/fail.hpp"
#include "sinks/kafka/producer.hpp"

namespace rowtide::kafka {
namespace {

class KafkaOutlet final : public events::Outlet {
 public:
  KafkaOutlet(const BrokerAddress& address, const Plan& plan)
      : prefix_(address.name), shares_topics_(!plan.instance.empty()), producer_(address, plan.target_properties) {}

  [[nodiscard]] std::string identity() const override {
    return fmt::format("kafka:{}/{}", producer_.cluster(), prefix_);
  }
  [[nodiscard]] events::OutletTraits traits() const override { return {.orders_by_key = true, .name = prefix_}; }

  std::optional<std::string> open(const std::string& /*mark*/) override { return std::nullopt; }

  bool was_replaced() override {
    producer_.poll();
    return false;
  }

  bool has_events(const TableName& table) override {
    return !shares_topics_ && producer_.has_records(std::get<0>(table), std::get<1>(table));
  }

  void send(const events::Record& record) override { producer_.produce(record); }

  std::string flush() override {
    producer_.poll();
    return "";
  }

  void sync() override { producer_.drain(); }

 private:
  std::string prefix_;
  /// Records in a topic may then be another instance's.
  bool shares_topics_;
  Producer producer_;
};

}  // namespace

std::unique_ptr<events::Outlet> make_outlet(const Plan& plan) {
  if (plan.format == EventFormat::transaction) {
    fail(ErrorKind::usage,
         "Kafka has a topic for each table, and a transaction may span several. Use --format event or debezium");
  }
  return std::make_unique<KafkaOutlet>(BrokerAddress(plan.target), plan);
}

}  // namespace rowtide::kafka
