#pragma once

#include <chrono>
#include <utility>

#include "change/bytes.hpp"
#include "pipeline/sink.hpp"

namespace rowtide::pgsource {

/// The sink's transaction, which is only begun once there is something to put in it.
class Delivery {
 public:
  explicit Delivery(Sink& sink) : sink_(sink) {}

  Sink& sink() { return sink_; }
  [[nodiscard]] bool is_open() const { return open_ || !batch_.empty(); }
  [[nodiscard]] std::chrono::steady_clock::duration age() const {
    return std::chrono::steady_clock::now() - opened_at_;
  }

  void enter(const Transaction& transaction) {
    flush();
    transaction_ = transaction;
  }

  void define(const TableHeader& header) {
    flush();
    open();
    sink_.define(header);
  }

  /// Where the next rows go.
  RowBatch& batch() {
    if (batch_.byte_size() >= 256 * kibibyte) flush();
    return batch_;
  }

  void write(const RowBatch& batch) {
    open();
    sink_.write(batch);
  }

  void flush() {
    if (batch_.empty()) return;
    write(batch_);
    batch_.clear();
  }

  void commit(const Position& position, Durability durability) {
    flush();
    transaction_.reset();
    open();
    sink_.commit(position, durability);
    open_ = false;
  }

  void abort() {
    batch_.clear();
    if (std::exchange(open_, false)) sink_.abort();
  }

 private:
  void open() {
    if (!std::exchange(open_, true)) {
      opened_at_ = std::chrono::steady_clock::now();
      sink_.begin();
    }
    if (const auto transaction = std::exchange(transaction_, std::nullopt)) sink_.enter(*transaction);
  }

  Sink& sink_;
  RowBatch batch_;
  std::optional<Transaction> transaction_;
  bool open_ = false;
  std::chrono::steady_clock::time_point opened_at_;
};

}  // namespace rowtide::pgsource
