#include "models/roce/on_chip_queues.h"

#include "models/roce/transport.h"

namespace nicsim::roce {

using proto::QpNumber;

OnChipQueues::OnChipQueues(std::unique_ptr<FrontEnd> host) : host_(std::move(host)) {
  host_->on_send_work = [this](QpNumber qp) { on_send_work(qp); };
  host_->on_receive_work = [this](std::optional<QpNumber> qp) { on_receive_work(qp); };
  host_->divert_event = [this](const proto::Event& event) { raise(event); };
}

OnChipQueues::Queues& OnChipQueues::queues(QpNumber qp) const {
  const std::uint32_t index = number(qp) - transport_->contexts.first_qp;
  const std::uint32_t generation = transport_->contexts.qps.at(index)->generation;
  if (index >= queues_.size()) {
    queues_.resize(index + 1);
  }
  if (queues_[index].generation != generation) {
    queues_[index] = {generation};
  }
  return queues_[index];
}

void OnChipQueues::post(ports::QpWork::Request request, Client& client) {
  Queues& own = queues(request.qp);
  if (auto* send = std::get_if<proto::SendWork>(&request.work)) {
    send->request.signalled = true;
    own.sends.push({std::move(*send), &client});
    on_send_work(request.qp);
  } else if (auto* receive = std::get_if<proto::ReceiveRequest>(&request.work)) {
    own.receives.push(std::move(*receive));
    own.receiver = &client;
    on_receive_work(request.qp);
  } else {
    const auto& [key, region] = std::get<ports::QpWork::Registration>(request.work);
    transport_->contexts.regions.add(key, region);
  }
}

bool OnChipQueues::is_own_turn(QpNumber qp) {
  const Queues& own = queues(qp);
  return !own.sends.empty() && !(own.is_hosts_turn && host_->peek_send(qp) != nullptr);
}

const proto::SendWork* OnChipQueues::peek_send(QpNumber qp) {
  if (!is_own_turn(qp)) {
    return host_->peek_send(qp);
  }
  Queues& own = queues(qp);
  own.sends.front().work.index = own.next_index;
  return &own.sends.front().work;
}

proto::SendWork OnChipQueues::take_send(QpNumber qp) {
  Queues& own = queues(qp);
  own.is_hosts_turn = is_own_turn(qp);
  proto::SendWork work;
  if (own.is_hosts_turn) {
    own.taken.push({own.next_index, own.sends.front().client});
    work = own.sends.pop().work;
    work.index = own.next_index;
    ++own.own_taken;
  } else {
    work = host_->take_send(qp);
    work.index += own.own_taken;
  }
  own.next_index = work.index + 1;
  return work;
}

std::optional<proto::ReceiveRequest> OnChipQueues::take_receive(QpNumber qp) {
  Queues& own = queues(qp);
  if (own.receiver == nullptr) {
    return host_->take_receive(qp);
  }
  return own.receives.empty() ? std::nullopt : std::optional(own.receives.pop());
}

bool OnChipQueues::fetch_receive(QpNumber qp) { return queues(qp).receiver == nullptr && host_->fetch_receive(qp); }

std::optional<std::uint32_t> OnChipQueues::receives_posted(QpNumber qp) const {
  const Queues& own = queues(qp);
  return own.receiver == nullptr ? host_->receives_posted(qp) : static_cast<std::uint32_t>(own.receives.size());
}

void OnChipQueues::complete(const proto::Completion& completion, sim::Subject subject) {
  const sim::Time now = transport_->nic_scope.now();
  Queues& own = queues(completion.qp);
  if (proto::is_receive(completion.operation)) {
    own.receiver != nullptr ? own.receiver->reply(now, completion) : host_->complete(completion, subject);
  } else if (!own.taken.empty() && own.taken.front().index == completion.index) {
    ++own.own_completed;
    own.taken.pop().client->reply(now, completion);
  } else {
    proto::Completion of_host = completion;
    of_host.index -= own.own_completed;
    host_->complete(of_host, subject);
  }
}

}  // namespace nicsim::roce
