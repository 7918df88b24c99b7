#include "jetstream/cluster.hpp"

#include <fmt/format.h>

#include <span>

#include "nats/connection.hpp"

namespace rowtide::test {

Cluster::Cluster(std::size_t size, const std::string& settings) : servers_(size) {
  std::vector<int> route_ports;
  std::vector<std::string> routes;
  for (std::size_t node = 0; node < size; ++node) {
    ports_.push_back(free_port());
    route_ports.push_back(free_port());
    routes.push_back(fmt::format(R"("nats://127.0.0.1:{}")", route_ports.back()));
  }
  for (std::size_t node = 0; node < size; ++node) {
    const std::string cluster = fmt::format("cluster {{ name: test, listen: 127.0.0.1:{}, routes: [{}] }}",
                                            route_ports[node], fmt::join(routes, ", "));
    write_file(directory_ / fmt::format("{}.conf", node),
               fmt::format("server_name: n{0}\nlisten: \"{1}\"\njetstream {{ store_dir: store{0} }}\n{2}\n{3}\n", node,
                           host(node), size > 1 ? cluster : "", settings));
    start(node);
  }
  if (size > 1 && !wait_until([&] { return api("INFO").contains("limits"); }))
    throw std::runtime_error("the cluster does not form: " + servers_.front()->log());
}

std::string Cluster::host(std::size_t node) const { return fmt::format("127.0.0.1:{}", ports_.at(node)); }

void Cluster::start(std::size_t node) {
  auto& server = servers_.at(node) =
      std::make_unique<Process>(Words{"/usr/sbin/nats-server", "-c", fmt::format("{}.conf", node)}, directory_.path());
  if (!server->logs("Server is ready")) throw std::runtime_error("nats-server does not start: " + server->log());
}

std::size_t Cluster::leader() {
  Json group;
  const auto is_settled = [&] {
    group = api(fmt::format("STREAM.INFO.{}", stream)).value("cluster", Json::object());
    return group.contains("leader") && group["replicas"].size() + 1 == servers_.size() &&
           std::ranges::all_of(group["replicas"], [](const Json& replica) { return replica["current"] == true; });
  };
  if (!wait_until(is_settled)) throw std::runtime_error("the stream does not settle: " + group.dump());
  return std::stoul(group["leader"].get<std::string>().substr(1));
}

Json Cluster::api(const std::string& subject, const Json& request_body) {
  return request("$JS.API." + subject, request_body.empty() ? "" : request_body.dump());
}

void Cluster::publish(const std::string& subject, const std::string& body) {
  if (!request(subject, body).contains("seq")) throw std::runtime_error("cannot publish to " + subject);
}

std::vector<Cluster::Stored> Cluster::read(const std::string& prefix) {
  const Json state = api(fmt::format("STREAM.INFO.{}", stream)).at("state");
  const Connection connection = connect();
  jsCtx* context = nullptr;
  natsConnection_JetStream(&context, connection.get(), nullptr);
  const nats::Owned<jsCtx, jsCtx_Destroy> owned(context);
  std::vector<Stored> messages;
  for (std::uint64_t sequence = state["first_seq"]; sequence <= state["last_seq"]; ++sequence) {
    natsMsg* found = nullptr;
    if (js_GetMsg(&found, context, stream, sequence, nullptr, nullptr) != NATS_OK) continue;
    const nats::Message message(found);
    Stored stored{sequence, natsMsg_GetSubject(found), {}, std::string(nats::body_of(message))};
    for (const char* name : {"key", "part", "last_part", "event_id"}) {
      if (const char* value = nullptr; natsMsgHeader_Get(found, name, &value) == NATS_OK) stored.headers[name] = value;
    }
    if (stored.subject.starts_with(prefix)) messages.push_back(std::move(stored));
  }
  return messages;
}

Cluster::Connection Cluster::connect() const {
  std::string urls;
  for (std::size_t node = 0; node < ports_.size(); ++node) urls += (urls.empty() ? "nats://" : ",nats://") + host(node);
  natsConnection* connection = nullptr;
  natsConnection_ConnectTo(&connection, urls.c_str());
  return {connection, &natsConnection_Destroy};
}

Json Cluster::request(const std::string& subject, const std::string& body) {
  natsMsg* reply = nullptr;
  natsConnection_Request(&reply, connect().get(), subject.c_str(), body.data(), static_cast<int>(body.size()), 2000);
  const nats::Message owned(reply);
  return owned ? Json::parse(nats::body_of(owned)) : Json::object();
}

}  // namespace rowtide::test
