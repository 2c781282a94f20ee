// The connection manager's messages: what is sent, sent again and answered.

#include "software/exec/connection_manager.h"

namespace nicsim::exec {
namespace {

cm::Message answer_to(const cm::Message& message, cm::Kind kind) {
  return {kind, message.transaction, message.receiver, message.sender};
}

}  // namespace

void ConnectionManager::send(Id& id, cm::Message message, State next) {
  message.transaction = id.transaction;
  message.sender = cm::CommunicationId{static_cast<std::uint32_t>(id.handle)};
  message.receiver = id.peer;
  id.last_sent = std::move(message);
  id.state = next;
  id.resend_at = next == request_sent || next == reply_sent || next == disconnect_sent ? kernel_.now() + kResponseTime
                                                                                       : sim::kNever;
  id.retries_left = kMostRetries;
  send_again(id);
}

void ConnectionManager::reject(Id& id, cm::Reason reason, proto::ConstBytes private_data) {
  send(id,
       {.kind = Kind::reject,
        .reason = reason,
        .rejected = id.state == reply_received ? Kind::reply : Kind::request,
        .private_data = {private_data.begin(), private_data.end()}},
       closed);
}

// The time-wait lasts until the connection's last packets must have gone.
void ConnectionManager::begin_time_wait(Id& id) const {
  id.resend_at = kernel_.now() +
                 std::chrono::nanoseconds(std::int64_t{4096} << std::min(id.request.ack_timeout, kResponseTimeout));
}

void ConnectionManager::disconnect(Id& id) {
  if (id.state == established || id.state == reply_sent) {
    id.transaction = random_.next();
    send(id, {.kind = Kind::disconnect_request, .qp = (id.is_active ? id.reply : id.request).qp}, disconnect_sent);
  } else if (id.state == disconnect_received) {
    send(id, {Kind::disconnect_reply}, closed);
    begin_time_wait(id);
  }
}

void ConnectionManager::on_request(unsigned nic, const ManagementPort::Arrival& arrival) {
  const cm::Message& request = arrival.message;
  for (const auto& [handle, id] : ids_) {
    if (!id.is_active && id.peer == request.sender && id.remote.gid == arrival.source) {
      if (id.state == reply_sent || id.last_sent.kind == Kind::reject) {
        send_again(id);
      }
      return;
    }
  }
  const guest::SocketAddress local{cm::gid_of(request.destination), request.destination_port};
  const Id* listener = listener_at(local);
  if (listener == nullptr) {
    outbox_.push_back({nic, arrival.source, answer_to(request, Kind::reject)});
    outbox_.back().message.reason = cm::Reason::invalid_service_id;
    return;
  }
  Id& id = create(listener->owner, listener->channel);
  id.state = request_received;
  id.local = local;
  id.remote = {arrival.source, request.source_port};
  id.nic = nic;
  id.listener = listener->handle;
  id.request = request;
  id.peer = request.sender;
  id.transaction = request.transaction;
  report(id, RDMA_CM_EVENT_CONNECT_REQUEST, 0, &request);
}

void ConnectionManager::on_message(unsigned nic, const ManagementPort::Arrival& arrival) {
  const cm::Message& message = arrival.message;
  // A client that gives up before the reply does not know the server's id.
  const auto is_senders = [&](const auto& entry) {
    return entry.second.peer == message.sender && entry.second.remote.gid == arrival.source;
  };
  const auto found = message.receiver == cm::CommunicationId{}
                         ? std::ranges::find_if(ids_, is_senders)
                         : ids_.find(guest::Handle{static_cast<std::uint32_t>(message.receiver)});
  if (found == ids_.end() || found->second.state == closed) {
    if (message.kind == Kind::disconnect_request) {
      outbox_.push_back({nic, arrival.source, answer_to(message, Kind::disconnect_reply)});
    }
    return;
  }
  Id& id = found->second;
  const auto enter = [&](State next, rdma_cm_event_type event, int status = 0, const cm::Message* shown = nullptr) {
    id.state = next;
    id.resend_at = sim::kNever;
    report(id, event, status, shown);
  };
  if (message.kind == Kind::reply && id.state == request_sent) {
    id.reply = message;
    id.peer = message.sender;
    enter(reply_received, RDMA_CM_EVENT_CONNECT_RESPONSE, 0, &message);
  } else if (message.kind == Kind::reply && id.state == established) {
    send_again(id);
  } else if (message.kind == Kind::ready_to_use && id.state == reply_sent) {
    enter(established, RDMA_CM_EVENT_ESTABLISHED);
  } else if (message.kind == Kind::reject && id.state >= request_sent && id.state <= established) {
    enter(closed, RDMA_CM_EVENT_REJECTED, static_cast<int>(message.reason), &message);
  } else if (message.kind == Kind::disconnect_request && id.state >= reply_sent && id.state <= disconnect_sent) {
    const bool has_asked_too = id.state == disconnect_sent;
    id.transaction = message.transaction;
    enter(disconnect_received, RDMA_CM_EVENT_DISCONNECTED);
    if (has_asked_too) {
      disconnect(id);
    }
  } else if (message.kind == Kind::disconnect_reply && id.state == disconnect_sent) {
    enter(closed, RDMA_CM_EVENT_DISCONNECTED);
    begin_time_wait(id);
  }
}

void ConnectionManager::on_timeout(Id& id) {
  if (id.state == closed) {
    id.resend_at = sim::kNever;
    report(id, RDMA_CM_EVENT_TIMEWAIT_EXIT);
    return;
  }
  if (id.retries_left > 0) {
    --id.retries_left;
    id.resend_at += kResponseTime;
    send_again(id);
    return;
  }
  report(id, id.state == disconnect_sent ? RDMA_CM_EVENT_DISCONNECTED : RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
  id.state = closed;
  id.resend_at = sim::kNever;
}

void ConnectionManager::run() {
  while (true) {
    has_news_ = false;
    for (unsigned nic = 0; nic < ports_.size(); ++nic) {
      while (const std::optional arrival = ports_[nic].receive()) {
        (this->*(arrival->message.kind == Kind::request ? &ConnectionManager::on_request
                                                        : &ConnectionManager::on_message))(nic, *arrival);
      }
    }
    for (; !outbox_.empty() && ports_[outbox_.front().nic].has_room(); outbox_.pop_front()) {
      ports_[outbox_.front().nic].send(outbox_.front().message, outbox_.front().destination);
    }
    Time next = sim::kNever;
    for (auto& [handle, id] : ids_) {
      if (id.resend_at <= kernel_.now()) {
        on_timeout(id);
      }
      next = std::min(next, id.resend_at);
    }
    std::erase_if(ids_, [](const auto& entry) {
      return entry.second.owner == nullptr && entry.second.state != State::disconnect_sent;
    });
    if (!has_news_ && next == sim::kNever) {
      kernel_.host.cpu.wait_for(news_, {});
    } else if (!has_news_) {
      kernel_.host.cpu.sleep_unless(news_, next);
    }
  }
}

}  // namespace nicsim::exec
