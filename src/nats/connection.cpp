#include "nats/connection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>
#include <span>

#include "change/fail.hpp"
#include "change/text.hpp"
#include "observe/log.hpp"

namespace rowtide::nats {
namespace {

constexpr std::int64_t connect_milliseconds = 2000;
constexpr std::int64_t write_milliseconds = 10'000;
constexpr int buffer_bytes = 512 * 1024;

/// Each property, and the variable that stands in for it.
const std::map<std::string, const char*, std::less<>> variables{
    {"user", "NATS_USER"}, {"password", "NATS_PASSWORD"}, {"token", "NATS_TOKEN"}, {"creds", "NATS_CREDS"},
    {"ca", "NATS_CA"},     {"cert", "NATS_CERT"},         {"key", "NATS_KEY"},     {"tls", "NATS_TLS"}};

std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' ? parse_number<std::uint8_t>(text.substr(at + 1, 2), 16) : std::nullopt;
    bytes += byte ? static_cast<char>(*byte) : text[at];
    if (byte) at += 2;
  }
  return bytes;
}

/// The address wins over the configuration, and that over the environment.
Properties gather_settings(const BrokerAddress& address, Properties settings) {
  for (const auto& [name, value] : settings) {
    if (!variables.contains(name)) {
      fail(ErrorKind::usage, "NATS has no property {}. There are user, password, token, creds, ca, cert, key and tls",
           name);
    }
  }
  if (const auto colon = address.login.find(':'); colon != std::string::npos) {
    settings["user"] = percent_decoded(address.login.substr(0, colon));
    settings["password"] = percent_decoded(address.login.substr(colon + 1));
  } else if (!address.login.empty()) {
    settings["token"] = percent_decoded(address.login);
  }
  for (const auto& [name, variable] : variables) {
    const char* value = ::secure_getenv(variable);
    settings.try_emplace(name, value != nullptr ? value : "");
  }
  return settings;
}

void configure(const Properties& settings, natsOptions* options) {
  const auto has = [&](const char* name) { return !settings.at(name).empty(); };
  const auto value = [&](const char* name) { return settings.at(name).c_str(); };
  const auto require = [](natsStatus status, std::string_view name) {
    if (status != NATS_OK) fail(ErrorKind::usage, "the NATS property {} cannot be used. Check it, and its file", name);
  };
  if (has("user")) require(natsOptions_SetUserInfo(options, value("user"), value("password")), "user");
  if (has("token")) require(natsOptions_SetToken(options, value("token")), "token");
  if (has("creds")) require(natsOptions_SetUserCredentialsFromFiles(options, value("creds"), nullptr), "creds");
  if (has("ca")) require(natsOptions_LoadCATrustedCertificates(options, value("ca")), "ca");
  if (has("cert"))
    require(natsOptions_LoadCertificatesChain(options, value("cert"), value(has("key") ? "key" : "cert")), "cert");
  const std::string tls = lower_case(settings.at("tls"));
  if (!tls.empty() && tls != "true" && tls != "false") fail(ErrorKind::usage, "the NATS property tls is true or false");
  if (tls == "true" || has("ca") || has("cert")) require(natsOptions_SetSecure(options, true), "tls");
}

/// The servers that a cluster has told of. A later attempt needs them if the one in the address has gone.
std::set<std::string>& discovered(const std::string& hosts) {
  static std::map<std::string, std::set<std::string>> servers;
  return servers[hosts];
}

constexpr auto release = [](auto* memory) { std::free(static_cast<void*>(memory)); };  // NOLINT(*-no-malloc)

void remember_servers(natsConnection* connection, std::set<std::string>& known) {
  char** servers = nullptr;
  int count = 0;
  if (natsConnection_GetDiscoveredServers(connection, &servers, &count) != NATS_OK) return;
  const Owned<char*, release> list(servers);
  for (char* server : std::span{servers, static_cast<std::size_t>(count)})
    known.insert(Owned<char, release>(server).get());
}

}  // namespace

std::string last_reason(natsStatus status) {
  // libnats puts its own file and line in front.
  const char* detail = nats_GetLastError(nullptr);
  const std::string_view text = detail != nullptr ? detail : "";
  const auto start = text.find("): ");
  return start != std::string_view::npos ? std::string(text.substr(start + 3)) : natsStatus_GetText(status);
}

Connection::Connection(const BrokerAddress& address, const Properties& properties) {
  const std::string hosts = fmt::to_string(fmt::join(address.hosts, ","));
  std::vector<std::string> urls;
  for (const std::string& host : address.hosts) urls.push_back("nats://" + host);
  urls.insert(urls.end(), discovered(hosts).begin(), discovered(hosts).end());
  std::vector<const char*> servers;
  std::ranges::transform(urls, std::back_inserter(servers), &std::string::c_str);

  natsOptions* options = nullptr;
  if (natsOptions_Create(&options) != NATS_OK) throw std::bad_alloc();
  const Owned<natsOptions, natsOptions_Destroy> owned_options(options);
  natsOptions_SetServers(options, servers.data(), static_cast<int>(servers.size()));
  natsOptions_SetNoRandomize(options, true);
  natsOptions_SetName(options, "rowtide");
  natsOptions_SetAllowReconnect(options, false);
  natsOptions_SetTimeout(options, connect_milliseconds);
  natsOptions_SetIOBufSize(options, buffer_bytes);
  natsOptions_SetWriteDeadline(options, write_milliseconds);
  natsOptions_SetErrorHandler(
      options,
      [](natsConnection*, natsSubscription*, natsStatus status, void*) {
        log::debug("libnats: {}", natsStatus_GetText(status));
      },
      nullptr);
  configure(gather_settings(address, properties), options);

  natsConnection* connection = nullptr;
  const natsStatus status = natsConnection_Connect(&connection, options);
  connection_.reset(connection);
  if (status == NATS_CONNECTION_AUTH_FAILED) {
    fail(ErrorKind::failed, "NATS at {} refuses the login. Check the properties user, password, token or creds", hosts);
  }
  if (status == NATS_SSL_ERROR || status == NATS_SECURE_CONNECTION_WANTED ||
      status == NATS_SECURE_CONNECTION_REQUIRED) {
    fail(ErrorKind::failed, "TLS with NATS at {} fails: {}. Check the properties tls, ca, cert and key", hosts,
         last_reason(status));
  }
  if (status != NATS_OK) {
    fail(ErrorKind::transient,
         "cannot connect to NATS at {}: {}. Check the host and port, and that the server is running", hosts,
         last_reason(status));
  }
  remember_servers(connection, discovered(hosts));
}

void Connection::require(natsStatus status, std::string_view action) const {
  if (status == NATS_OK) return;
  // A server answers a forbidden message with a complaint, and the request itself only times out.
  if (const char* complaint = nullptr; natsConnection_GetLastError(get(), &complaint) == NATS_NOT_PERMITTED)
    fail(ErrorKind::failed, "cannot {}: {}. Allow that to this NATS user", action, complaint);
  fail(ErrorKind::transient, "cannot {}: {}", action, natsStatus_GetText(status));
}

Inbox::Inbox(const Connection& connection) : connection_(connection) {
  natsInbox* subject = nullptr;
  connection.require(natsInbox_Create(&subject), "make an inbox");
  subject_.reset(subject);
  natsSubscription* subscription = nullptr;
  connection.require(natsConnection_SubscribeSync(&subscription, connection.get(), subject), "subscribe");
  subscription_.reset(subscription);
}

bool Inbox::is_empty() const {
  int messages = 0;
  return natsSubscription_GetPending(subscription_.get(), &messages, nullptr) == NATS_OK && messages == 0;
}

Message Inbox::next(std::chrono::milliseconds limit, std::string_view action) {
  natsMsg* message = nullptr;
  const natsStatus status = natsSubscription_NextMsg(&message, subscription_.get(), limit.count());
  if (status != NATS_TIMEOUT) connection_.require(status, action);
  return Message(message);
}

}  // namespace rowtide::nats
