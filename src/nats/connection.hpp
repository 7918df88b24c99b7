// libnats behind small owning types.
#pragma once

#include <nats/nats.h>

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "config/broker.hpp"

namespace rowtide::nats {

template <auto destroy>
struct Destroyer {
  void operator()(auto* handle) const { destroy(handle); }
};

template <typename Handle, auto destroy>
using Owned = std::unique_ptr<Handle, Destroyer<destroy>>;

using Message = Owned<natsMsg, natsMsg_Destroy>;

inline std::string_view body_of(const Message& message) {
  return {natsMsg_GetData(message.get()), static_cast<std::size_t>(natsMsg_GetDataLength(message.get()))};
}

/// Why the last call on this thread has failed with that status.
std::string last_reason(natsStatus status);

/// It never reconnects, since messages may be lost on the way. The pipeline starts again instead.
class Connection {
 public:
  Connection(const BrokerAddress& address, const Properties& properties);

  [[nodiscard]] natsConnection* get() const { return connection_.get(); }
  /// Throws unless the status is NATS_OK. `action` completes "cannot ...".
  void require(natsStatus status, std::string_view action) const;

 private:
  Owned<natsConnection, natsConnection_Destroy> connection_;
};

/// A subject of one's own, where replies queue up.
class Inbox {
 public:
  explicit Inbox(const Connection& connection);

  [[nodiscard]] const char* subject() const { return subject_.get(); }
  [[nodiscard]] bool is_empty() const;
  /// Null if none comes in time. Throws if nobody was there to answer.
  Message next(std::chrono::milliseconds limit, std::string_view action);

 private:
  const Connection& connection_;
  Owned<natsInbox, natsInbox_Destroy> subject_;
  Owned<natsSubscription, natsSubscription_Destroy> subscription_;
};

}  // namespace rowtide::nats
