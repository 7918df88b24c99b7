#include "observe/progress.hpp"

#include "observe/log.hpp"

namespace rowtide {

using namespace std::chrono_literals;

Progress::Progress(std::string table) : table_(std::move(table)) {}

Progress::~Progress() {
  if (log::on_terminal()) log::show_status("");
}

void Progress::advance(std::uint64_t rows, std::optional<double> share) {
  rows_ += rows;
  if (Clock::now() - reported_ < (log::on_terminal() ? 200ms : 10s)) return;
  reported_ = Clock::now();
  const auto rate = static_cast<std::uint64_t>(static_cast<double>(rows_) / seconds());
  std::string line = fmt::format("{}: {}, {}/s", table_, log::count(rows_, "row"), log::count(rate, "row"));
  if (share && *share > 0) line += fmt::format(", {:.0f}%, {:.0f} s left", *share * 100, seconds() * (1 / *share - 1));
  if (log::on_terminal()) {
    log::show_status(line);
  } else {
    log::info("{}", line);
  }
}

void Progress::finish() const { log::info("{}: loaded {} in {:.1f} s", table_, log::count(rows_, "row"), seconds()); }

double Progress::seconds() const { return std::chrono::duration<double>(Clock::now() - started_).count(); }

}  // namespace rowtide
