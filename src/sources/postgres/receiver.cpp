#include "sources/postgres/receiver.hpp"

#include <utility>

#include "change/bytes.hpp"
#include "pipeline/stop.hpp"
#include "sources/postgres/checks.hpp"
#include "sources/postgres/fetch.hpp"

namespace rowtide::pgsource {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t queue_bytes = 24 * mebibyte;
/// How soon the thread notices an acknowledgement, or that it is to stop.
constexpr auto attention = 40ms;

constexpr auto check_interval = 500ms;

constexpr std::size_t fetched_chunk_bytes = 256 * kibibyte;

void append(std::string& bytes, const pgoutput::Received& message) {
  put_int(bytes, static_cast<std::uint64_t>(message.position));
  put_int(bytes, message.sent_at.time_since_epoch().count());
  put_sized(bytes, message.data);
}

}  // namespace

Receiver::Receiver(const Plan& plan, std::unique_ptr<pgoutput::Client> client, pgoutput::StreamOptions options,
                   std::optional<Lsn> fetch_end)
    : plan_(plan),
      client_(std::move(client)),
      options_(std::move(options)),
      thread_([this, fetch_end](const std::stop_token& stop) { run(fetch_end, stop); }) {}

bool Receiver::wait(std::chrono::milliseconds limit) {
  if (!unread_.empty()) return true;
  std::unique_lock lock(mutex_);
  const auto has_news = [this] { return !queue_.empty() || failure_; };
  if (limit != 0ms && !has_news() && !std::exchange(is_starved_, true)) changed_.notify_all();
  if (limit == 0ms ? !has_news() : !changed_.wait_for(lock, limit, has_news)) return false;
  if (queue_.empty()) std::rethrow_exception(failure_);
  current_ = std::move(queue_.front());
  queue_.pop_front();
  unread_ = current_.bytes;
  queued_bytes_ -= unread_.size();
  // Waking the thread for each chunk would have it read in dribbles.
  if (queued_bytes_ < queue_bytes / 2) changed_.notify_all();
  return true;
}

pgoutput::Received Receiver::next() {
  ByteReader reader(unread_);
  const pgoutput::Received message{.position = Lsn{reader.take_int<std::uint64_t>()},
                                   .sent_at = Instant{std::chrono::microseconds{reader.take_int<std::int64_t>()}},
                                   .data = reader.take_sized()};
  unread_ = reader.rest();
  return message;
}

void Receiver::fetch_backlog(Lsn end, const std::stop_token& stop) {
  std::string bytes;
  options_.from = fetch(plan_, options_, end, [&](const pgoutput::Received& message) {
    append(bytes, message);
    if (bytes.size() < fetched_chunk_bytes) return;
    hand_over(bytes, stop);
    if (stop.stop_requested()) throw Stopped{};
  });
  append(bytes, {.position = options_.from});
  hand_over(bytes, stop);
  if (plan_.follows) return;
  // The walsender reads the same log again. A run that ends here needs it only for the acknowledgement.
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [this] { return is_starved_; });
}

void Receiver::run(std::optional<Lsn> fetch_end, const std::stop_token& stop) noexcept {
  try {
    if (fetch_end) fetch_backlog(*fetch_end, stop);
    client_->start(options_);
    is_started_ = true;
    for (std::string bytes; !stop.stop_requested(); hand_over(bytes, stop)) {
      check_source();
      client_->acknowledge(acknowledged_);
      for (auto message = client_->receive(attention); message; message = client_->receive(0ms))
        append(bytes, *message);
    }
    client_->acknowledge(acknowledged_);
  } catch (...) {
    client_.reset();
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

void Receiver::check_source() {
  if (Clock::now() < last_check_ + check_interval) return;
  last_check_ = Clock::now();
  if (!monitor_) monitor_.emplace(pg::Address(plan_.source));
  throw_if_synchronous_standby(*monitor_);
}

void Receiver::hand_over(std::string& bytes, const std::stop_token& stop) {
  if (bytes.empty()) return;
  std::unique_lock lock(mutex_);
  queued_bytes_ += bytes.size();
  queue_.push_back({bytes, Clock::now()});
  bytes.clear();
  is_starved_ = false;
  const bool is_full = queued_bytes_ >= queue_bytes;
  lock.unlock();
  changed_.notify_all();
  while (is_full && !stop.stop_requested()) {
    if (is_started_) {
      client_->keep_alive();
      check_source();
    }
    lock.lock();
    if (changed_.wait_for(lock, stop, 100ms, [this] { return queued_bytes_ < queue_bytes / 2; })) return;
    lock.unlock();
  }
}

}  // namespace rowtide::pgsource
