#include "software/exec/sockets.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include "proto/wire/cm_message.h"

namespace nicsim::exec {

Socket::~Socket() {
  if (owns_port_) {
    network_[kernel_.host.node].erase(local.port);
  }
  if (is_connected()) {
    out_->end_arrives = std::min(out_->end_arrives, arrival());
    in_->is_abandoned = true;
  }
}

Descriptor::State Socket::state(Time now) const {
  State state{0, 1};
  const auto has_come = [&](Time at) {
    state.next_change = at > now ? std::min(state.next_change, at) : state.next_change;
    return at <= now;
  };
  if (!is_connected()) {
    const auto waiting = std::ranges::count_if(backlog_, [&](const auto& entry) { return has_come(entry.first); });
    return {!is_listening_ ? POLLOUT | POLLHUP
            : waiting > 0  ? POLLIN
                           : 0U,
            1 + accepted_ + static_cast<std::uint64_t>(waiting), state.next_change};
  }
  std::size_t on_the_way = 0;
  while (on_the_way < in_->chunks.size() && !has_come(in_->chunks[in_->chunks.size() - 1 - on_the_way].arrives)) {
    ++on_the_way;
  }
  const bool has_ended = has_come(in_->end_arrives);
  state.events = (on_the_way < in_->chunks.size() ? POLLIN : 0U) | (has_ended ? POLLIN | POLLRDHUP : 0U) |
                 (out_->queued_B < kSendBuffer_B || out_->is_abandoned ? POLLOUT : 0U) |
                 (has_ended && out_->end_arrives != sim::kNever ? POLLHUP : 0U);
  state.edge += in_->chunks_sent - on_the_way + out_->times_relieved + (has_ended ? 1 : 0);
  return state;
}

std::string Socket::awaited() const {
  return is_listening_ ? fmt::format("a TCP connection to port {}", local.port)
                       : fmt::format("its peer on the TCP connection from port {} to port {}", local.port, peer.port);
}

void Socket::bind(const guest::SocketAddress& address) {
  const unsigned node = kernel_.host.node;
  require(local.port == 0, EINVAL);
  require(kernel_.node_of(address.gid) == node, EADDRNOTAVAIL);
  local = {address.gid, claim_port(network_[node], address.port, this)};
  owns_port_ = true;
}

void Socket::listen() {
  require(!is_connected(), EINVAL);
  if (local.port == 0) {
    bind({});
  }
  is_listening_ = true;
}

Socket* Socket::listener_at(const guest::SocketAddress& address) const {
  const std::optional node = kernel_.node_of(address.gid);
  require(node.has_value(), ENETUNREACH, "a program can connect only to the nodes, as node0 or node1");
  Socket* socket = network_[*node].contains(address.port) ? network_[*node][address.port] : nullptr;
  const bool takes_it = socket != nullptr && socket->is_listening_ &&
                        (is_wildcard(socket->local.gid) || socket->local.gid == address.gid ||
                         (is_here(address.gid) && is_loopback(socket->local.gid)));
  return takes_it ? socket : nullptr;
}

void Socket::connect(Socket& listener, const guest::SocketAddress& address) {
  if (local.port == 0) {
    bind({});
  }
  if (is_wildcard(local.gid)) {
    const Station& own = kernel_.directory.at(kernel_.facts(0).gid);
    local.gid = is_loopback(address.gid) ? address.gid : proto::cm::address_of(address.gid).is_v6 ? own.gid : own.ipv4;
  }
  auto far = std::make_shared<Socket>(network_, listener.kernel_);
  far->local = peer = address;
  far->peer = local;
  far->out_ = in_ = std::make_shared<Stream>();
  far->in_ = out_ = std::make_shared<Stream>();
  listener.backlog_.emplace_back(arrival(), std::move(far));
}

void Socket::shut_down(int how) {
  if (std::exchange(is_listening_, false)) {
    backlog_.clear();
    return;
  }
  require(is_connected(), ENOTCONN);
  out_->end_arrives = how != SHUT_RD ? std::min(out_->end_arrives, arrival()) : out_->end_arrives;
  in_->end_arrives = how != SHUT_WR ? std::min(in_->end_arrives, kernel_.now()) : in_->end_arrives;
}

void Socket::send(proto::ConstBytes bytes) {
  require(out_->end_arrives == sim::kNever && !std::exchange(out_->is_broken, out_->is_abandoned), EPIPE);
  out_->chunks.push_back({arrival(), {bytes.begin(), bytes.end()}});
  out_->queued_B += bytes.size();
  ++out_->chunks_sent;
}

void Socket::receive(std::size_t most_B, bool peeks, std::vector<std::uint8_t>& into) {
  for (auto chunk = in_->chunks.begin();
       chunk != in_->chunks.end() && chunk->arrives <= kernel_.now() && into.size() < most_B; ++chunk) {
    const std::size_t piece_B = std::min(chunk->bytes.size() - chunk->taken_B, most_B - into.size());
    std::ranges::copy(std::span(chunk->bytes).subspan(chunk->taken_B, piece_B), std::back_inserter(into));
    chunk->taken_B += peeks ? 0 : piece_B;
  }
  while (!in_->chunks.empty() && in_->chunks.front().taken_B == in_->chunks.front().bytes.size()) {
    in_->times_relieved += in_->queued_B >= kSendBuffer_B ? 1U : 0U;
    in_->queued_B -= in_->chunks.front().bytes.size();
    in_->chunks.pop_front();
  }
}

}  // namespace nicsim::exec
