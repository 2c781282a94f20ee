#include "systems/opencapi/hardware/completer.h"

#include "proto/device/address_map.h"

namespace nicsim::opencapi {
namespace {

bool is_read(const Packet& command) {
  return command.opcode == Opcode::rd_wnitc || command.opcode == Opcode::pr_rd_wnitc;
}

bool notifies(const Packet& command) {
  return command.opcode == Opcode::intrp_req || command.opcode == Opcode::wake_host_thread;
}

Opcode response_to(const Packet& command, Code code) {
  using enum Opcode;
  const bool is_ok = code == Code::done;
  if (is_read(command) || command.opcode == amo_rw) {
    return is_ok ? read_response : read_failed;
  }
  if (notifies(command)) {
    return command.opcode == intrp_req ? intrp_resp : wake_host_resp;
  }
  return command.opcode == xlate_touch ? touch_resp : is_ok ? write_response : write_failed;
}

}  // namespace

Completer::Completer(const sim::Scope& link, const Config& config, const sim::Clock& clock, Port& port,
                     sim::Process& process)
    : Clocked(link.part("host"), clock),
      mmu(link.child("mmu"), config, clock, *this),
      config_(config.host),
      port_(port),
      process_(process),
      contexts_(config.device.actags),
      machines_(config_.reads + config_.writes) {
  for (std::uint32_t id = 0; id < machines_.size(); ++id) {
    (id < config_.reads ? reads_ : writes_).free.push_back(id);
  }
}

void Completer::on_fault_served(const Mmu::Lookup& lookup, Code code) {
  if (code != Code::done) {
    keep_order(lookup, code);
  }
  port_.send({{.opcode = Opcode::xlate_done, .tag = lookup.tag, .code = code}});
}

Completer::Pool& Completer::pool_of(const Packet& command) {
  return is_read(command) || command.opcode == Opcode::xlate_touch ? reads_ : writes_;
}

void Completer::run() {
  while (ended_.ready()) {
    end_transaction(ended_.pop());
  }
  const Pool* short_pool = nullptr;
  while (const Message* command = port_.peek(proto::opencapi::Channel::commands)) {
    Pool& pool = pool_of(*command);
    if (command->opcode == Opcode::assign_actag) {
      contexts_.at(static_cast<std::size_t>(command->actag)) = static_cast<proto::opencapi::Pasid>(command->address);
      port_.take(proto::opencapi::Channel::commands);
    } else if (pool.free.empty()) {
      short_pool = &pool;
      break;
    } else {
      const std::uint32_t id = pool.free.back();
      pool.free.pop_back();
      machines_[id].command = port_.take(proto::opencapi::Channel::commands);
      begin(id);
    }
  }
  for (Pool* pool : {&reads_, &writes_}) {
    pool->is_short.set(scope_.now(), pool == short_pool);
  }
}

void Completer::begin(std::uint32_t id) {
  using Kind = Mmu::Lookup::Kind;
  const Message& command = machines_[id].command;
  if (!notifies(command)) {
    const bool is_touch = command.opcode == Opcode::xlate_touch;
    const bool is_write = is_touch ? (command.flag & proto::opencapi::kTouchForWrite) != 0 : !is_read(command);
    const Kind touch = (command.flag & proto::opencapi::kTouchHeavy) != 0 ? Kind::heavy_touch : Kind::touch;
    mmu.submit({id,
                command.tag,
                {contexts_.at(static_cast<std::size_t>(command.actag)), command.address / sim::kPage_B * sim::kPage_B,
                 is_write},
                is_touch ? touch : Kind::access,
                command.trace.span});
  } else if (proto::address_map::kInterrupts.contains(command.address)) {
    const tlm::tlm_command kind =
        command.opcode == Opcode::intrp_req ? tlm::TLM_WRITE_COMMAND : tlm::TLM_IGNORE_COMMAND;
    send(interrupts, transactions_.take(kind, command.address, interrupt_message_), {Purpose::Kind::command, id});
  } else {
    respond(id, Code::bad_handle);
  }
}

/// What becomes of a command that the MMU has answered with `code`.
Code Completer::keep_order(const Mmu::Lookup& lookup, Code code) {
  const std::pair page{lookup.wanted.pasid, lookup.wanted.page};
  if (!lookup.wanted.is_write || lookup.kind != Mmu::Lookup::Kind::access ||
      (code == Code::done && !refused_.contains(page))) {
    return code;
  }
  std::deque<std::uint16_t>& tags = refused_[page];
  code = code == Code::done && tags.front() != lookup.tag ? Code::light_retry : code;
  if (code == Code::done || code == Code::address_error) {
    std::erase(tags, lookup.tag);
  } else if (std::ranges::count(tags, lookup.tag) == 0) {
    tags.push_back(lookup.tag);
  }
  if (tags.empty()) {
    refused_.erase(page);
  }
  return code;
}

void Completer::on_translated(const Mmu::Lookup& lookup, Code code, const iommu::Mapping& mapping) {
  Message& command = machines_[lookup.id].command;
  const bool is_access = code == Code::done && lookup.kind == Mmu::Lookup::Kind::access;
  code = keep_order(lookup, code);
  if (code != Code::done || !is_access) {
    if (is_access) {
      mmu.end_access(mmu.epoch());
    }
    respond(lookup.id, code);
    return;
  }
  machines_[lookup.id].epoch = mmu.epoch();
  command.is_cacheable = mapping.has(proto::TableEntry::kCacheable);
  const bool is_atomic = command.opcode == Opcode::amo_rw;
  command.length_B = is_atomic ? sim::Atomic::kWord_B : command.length_B;
  Transaction& access = transactions_.take(is_atomic          ? tlm::TLM_IGNORE_COMMAND
                                           : is_read(command) ? tlm::TLM_READ_COMMAND
                                                              : tlm::TLM_WRITE_COMMAND,
                                           mapping.translate(command.address), command.bytes());
  access.deferral.trace = command.trace;
  if (is_atomic) {
    access.deferral.atomic =
        sim::Atomic::of_operands(command.flag == proto::opencapi::kAmoSwapIfEqual, command.data.data());
  }
  send(memory, access, {Purpose::Kind::command, lookup.id});
}

void Completer::send(sim::MemoryInitiator& socket, Transaction& transaction, Purpose purpose) {
  purpose.number = next_number_++;
  transaction.context = purpose;
  socket.send(transaction, clock_.edge_after(scope_.now(), {1}));
}

void Completer::on_response(sim::Payload& payload, sim::Time at) {
  Purpose purpose = sim::PayloadPool<Purpose>::of(payload).context;
  purpose.is_ok = payload.is_response_ok();
  payload.release();
  ended_.post(clock_.edge_after(at, {1}), purpose);
}

void Completer::end_transaction(const Purpose& purpose) {
  if (purpose.kind == Purpose::Kind::table) {
    mmu.on_read(purpose.id, purpose.is_ok);
  } else if (purpose.kind == Purpose::Kind::command) {
    const Machine& machine = machines_[purpose.id];
    if (!notifies(machine.command)) {
      mmu.end_access(machine.epoch);
    }
    respond(purpose.id, purpose.is_ok ? Code::done : notifies(machine.command) ? Code::thread_not_found : Code::failed);
  }
}

void Completer::respond(std::uint32_t id, Code code) {
  Message& command = machines_[id].command;
  Message response{command};
  response.opcode = response_to(command, code);
  response.code = code;
  if (response.opcode != Opcode::read_response) {
    response.trace = {};
    port_.send(response);
  } else {
    sim::for_each_piece<std::uint16_t>(
        command.address, command.length_B, config_.line_B, [&](std::uint16_t offset_B, std::uint16_t length_B) {
          response.address = command.address + offset_B;
          response.length_B = length_B;
          std::ranges::copy(command.bytes().subspan(offset_B, length_B), response.data.begin());
          port_.send(response);
        });
  }
  Pool& pool = pool_of(command);
  if (pool.free.empty()) {
    process_.wake_at(clock_.edge_after(scope_.now(), {1}));
  }
  pool.free.push_back(id);
}

}  // namespace nicsim::opencapi
