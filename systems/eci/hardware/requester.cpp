#include "systems/eci/hardware/requester.h"

#include "proto/device/address_map.h"
#include "systems/eci/formats/home_map.h"

namespace nicsim::eci {

using ports::HostOperation;
using ports::HostStatus;
using sim::Time;

Requester::Requester(const sim::Scope& scope, const Config& config, const sim::Clock& datapath, std::uint32_t width_B,
                     Port& port)
    : engine(scope,
             {.clock = datapath,
              .width_B = width_B,
              .read_tags = 2 * config.ids,
              .write_tags = 2 * config.ids,
              .tags = 4 * config.ids,
              .order = config.order,
              .tag_remedies = {config.params.raise("ids"), config.params.lower("link_latency", "dma_cycles")},
              .order_remedies = {config.params.change("ordering"), config.params.lower("link_latency")}},
             {[](bool /*is_write*/, std::uint64_t address, std::uint32_t left_B) {
                return sim::length_to_boundary(address, left_B, kLine_B);
              },
              [this](Time at, Tag tag) { issue(clock_.edge_after(at, cycles_), tag); }}),
      local("dma_local", [this](Time at, LocalReply& reply) { local_replies_.post(at, reply); }),
      held("dma_held", [this](Time at, LocalReply& reply) { local_replies_.post(at, reply); }),
      scope_(scope),
      clock_(config.clock),
      cycles_(config.dma_cycles),
      most_ids_(config.ids),
      port_(port) {}

Requester::Ids& Requester::ids_of(const Message& message) {
  return ids_[(message.operation == HostOperation::read ? 2 : 0) + (scrambled(message.line()) % 2)];
}

void Requester::issue(Time at, Tag tag) {
  const attach::DmaEngine::Piece& piece = engine.piece(tag);
  if (const bool is_held = proto::eci::kHeldEntries.contains(piece.address);
      is_held || proto::eci::kFpgaMemory.contains(piece.address)) {
    issue_locally(at, tag, is_held ? held : local);
    return;
  }
  MessageRef message(new Message);
  message->address = {piece.address};
  message->operation = piece.operation;
  message->length_B = static_cast<std::uint32_t>(piece.data.size());
  message->id = tag;
  message->trace = piece.trace;
  if (piece.operation == HostOperation::read) {
    message->route(Channel::request, 1);
  } else {
    std::ranges::copy(piece.data, message->data.begin());
    message->route(Channel::request_with_data, is_posted(piece.operation)
                                                   ? proto::eci::store_words(piece.address % kLine_B, message->length_B)
                                                   : proto::eci::data_words(0, ports::kAtomicOperands_B));
  }
  if (is_posted(piece.operation) && proto::address_map::kInterrupts.contains(piece.address)) {
    message->channel = Channel::interrupt;
    message->words = 1;
    port_.send(at, std::move(message));
    engine.finish(at, tag, HostStatus::ok);
  } else if (Ids& ids = ids_of(*message); ids.open == most_ids_) {
    ids.waiting.emplace(at, std::move(message));
  } else {
    ++ids.open;
    port_.send(at, std::move(message));
  }
}

void Requester::issue_locally(Time at, Tag tag, sim::Initiator<LocalPort>& socket) {
  const attach::DmaEngine::Piece& piece = engine.piece(tag);
  if (piece.operation == HostOperation::read || piece.operation == HostOperation::write) {
    socket.send(at, {piece.operation == HostOperation::read ? Event::lr : Event::lw,
                     {piece.address},
                     piece.data,
                     tag,
                     piece.trace});
  } else {
    engine.finish(at, tag, HostStatus::bus_error);
  }
}

void Requester::run() {
  while (local_replies_.ready()) {
    const LocalReply reply = local_replies_.pop();
    engine.finish(clock_.edge_after(scope_.now(), cycles_), static_cast<Tag>(reply.tag),
                  reply.is_ok ? HostStatus::ok : HostStatus::bus_error);
  }
}

void Requester::receive(const MessageRef& response) {
  const Time at = clock_.edge_after(scope_.now(), cycles_);
  const auto tag = static_cast<Tag>(response->id);
  port_.release(*response);
  if (response->is_ok && !is_posted(response->operation)) {
    std::ranges::copy(response->bytes(), engine.piece(tag).data.begin());
  }
  engine.finish(at, tag, response->is_ok ? HostStatus::ok : HostStatus::bus_error);
  if (Ids& ids = ids_of(*response); ids.waiting.empty()) {
    --ids.open;
  } else {
    sim::Timed<MessageRef> next = ids.waiting.pop();
    port_.send(std::max(at, next.at), std::move(next.value));
  }
}

}  // namespace nicsim::eci
