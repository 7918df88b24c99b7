#include "pipeline/pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "change/fail.hpp"
#include "observe/log.hpp"
#include "pipeline/enricher.hpp"
#include "pipeline/state_folder.hpp"
#include "pipeline/stop.hpp"
#include "rowtide/error.hpp"

namespace rowtide {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto first_pause = 100ms;
constexpr auto longest_pause = 5s;
/// How long a one-shot run outlasts a fault.
constexpr auto one_shot_patience = 20s;
/// How long a follower waits for a target that it has never reached, which may be starting beside it.
constexpr auto start_patience = 8s;
constexpr auto check_interval = 3s;

/// Decides, in this one place, which faults are retried and when.
class Retries {
 public:
  explicit Retries(bool follows) : follows_(follows) {}

  [[nodiscard]] Attempt attempt() const { return attempt_; }
  void connected() { connected_ = true; }
  void count_open() { ++open_count_; }

  void succeeded() {
    if (!last_message_.empty()) log::info("recovered");
    failures_ = 0;
    last_message_.clear();
    stale_messages_.clear();
  }

  /// Waits before the next attempt, or says that there should be none.
  bool wait_after(const Error& error) {
    const bool stale = error.kind() == ErrorKind::stale;
    if (!stale && error.kind() != ErrorKind::transient) return false;
    if (open_count_ == 1 && dynamic_cast<const PipelineLocked*>(&error) != nullptr) return false;
    attempt_ = Attempt::retry;
    // Each of many tables may need one restart, which is progress.
    if (stale && stale_messages_.insert(error.what()).second) failures_ = 0;
    // An attempt that worked for long before it failed is no sign of a lasting fault.
    if (failures_++ == 0 || Clock::now() - attempt_started_ > 2 * one_shot_patience) failing_since_ = Clock::now();
    if (!connected_ && !stale && !follows_) return false;
    if (!connected_ && Clock::now() - failing_since_ > start_patience) return false;
    if (!follows_ && Clock::now() - failing_since_ > one_shot_patience) return false;

    if (stale && failures_ == 1) {
      log::info("{}", error.what());
    } else {
      if (last_message_ != error.what()) log::warning("{}; retrying", error.what());
      last_message_ = error.what();
      pause_for(std::min<Clock::duration>(first_pause * (1U << std::min(failures_ - 1, 10U)), longest_pause));
    }
    attempt_started_ = Clock::now();
    return true;
  }

 private:
  bool follows_;
  Attempt attempt_ = Attempt::first;
  bool connected_ = false;
  /// Each attempt to open the sink may leave a session that holds its lock.
  unsigned open_count_ = 0;
  unsigned failures_ = 0;
  Clock::time_point failing_since_;
  Clock::time_point attempt_started_ = Clock::now();
  std::string last_message_;
  std::set<std::string> stale_messages_;
};

/// Says once, however the run ends, what its last source has left behind.
struct Farewell {
  Farewell() = default;
  Farewell(const Farewell&) = delete;
  Farewell& operator=(const Farewell&) = delete;
  ~Farewell() {
    if (!text.empty()) log::write(log::Level::info, text);
  }

  std::string text;
};

void deliver(Source& source, Sink& sink, Metrics& metrics) {
  metrics.pass_started();
  source.deliver(sink);
  metrics.pass_succeeded();
}

[[noreturn]] void follow(Source& source, Sink& sink, Metrics& metrics) {
  log::info("caught up; following changes");
  for (auto next_check = Clock::now();;) {
    if (source.wait(std::chrono::ceil<std::chrono::milliseconds>(
            std::min<Clock::duration>(next_check - Clock::now(), check_interval)))) {
      deliver(source, sink, metrics);
    } else {
      metrics.found_idle();
    }
    if (const auto started = Clock::now(); started >= next_check) {
      const Standing standing = source.standing();
      metrics.measured(standing.lag, standing.retained_bytes);
      sink.check(standing.lag);
      // With thousands of tables the check itself takes time, and must stay a small share of it.
      next_check = Clock::now() + std::max<Clock::duration>(check_interval, (Clock::now() - started) * 200);
    }
  }
}

}  // namespace

std::uint64_t run_pipeline(const Plan& plan, const Endpoints& endpoints, Metrics& metrics) {
  Farewell farewell;
  const auto retire = [&](Source* source) {
    if (const std::string text = std::unique_ptr<Source>(source)->leaves_behind(); !text.empty()) farewell.text = text;
  };
  for (Retries retries(plan.follows);;) {
    try {
      // The folder's lock must outlast the source, which has files open in it.
      std::optional<StateFolder> folder;
      const std::unique_ptr<Source, decltype(retire)> source(endpoints.source(retries.attempt()).release(), retire);
      Enricher sink(plan, endpoints.sink());
      retries.connected();
      if (source->identity() == sink.identity())
        fail(ErrorKind::usage, "the target is the source itself. Give another database");
      folder.emplace(plan, source->identity(), sink.identity(),
                     sink.traits().compares ? StateRole::cache : StateRole::only_record);
      retries.count_open();
      source->start(folder->path(), sink.open(source->identity(), folder->path()));
      deliver(*source, sink, metrics);
      sink.caught_up();
      retries.succeeded();
      if (plan.follows) follow(*source, sink, metrics);
      if (const std::vector<std::string> errors = source->get_table_errors(); !errors.empty())
        fail(ErrorKind::failed, "not every table is current: {}", fmt::join(errors, "; "));
      return sink.quarantined() + source->quarantined();
    } catch (const Error& error) {
      throw_if_stopped();
      metrics.pass_failed(error.what());
      if (!retries.wait_after(error)) throw;
    }
  }
}

}  // namespace rowtide
