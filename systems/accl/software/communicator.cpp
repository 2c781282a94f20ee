#include "systems/accl/software/communicator.h"

#include "config/catalogue.h"
#include "models/ports/byte_streams.h"
#include "sim/fail_if.h"
#include "systems/accl/formats/registers.h"

namespace nicsim::software {
namespace {

namespace accl_reg = proto::accl_registers;

proto::accl::Tuning read_tuning(const RegisterWindow& engine) {
  const auto read = [&](const sim::RegisterSpec& spec) { return static_cast<std::uint32_t>(engine.read(spec)); };
  return {read(accl_reg::kEagerLimit), read(accl_reg::kRxBuffers), read(accl_reg::kRxBufferSize),
          read(accl_reg::kSegment), read(accl_reg::kWindow)};
}

/// There is one wherever the engine's register USES_TCP is set.
const byte_streams::Driver& stream_driver() { return sim::Catalogue<byte_streams::Driver>::all().at(0); }

void require_ok(std::uint64_t status) {
  sim::fail_if(status != 0, "the collective engine reports {}", accl_reg::kStatusNames.at(status));
}

}  // namespace

Partners partners_in(const proto::accl::Plan& plan) {
  Partners partners;
  proto::accl::Plan rest = plan;
  for (std::deque<proto::accl::Step> steps; rest.extend(steps); steps.clear()) {
    for (const proto::accl::Step& step : steps) {
      partners.all.insert(step.from.begin(), step.from.end());
      partners.receivers.insert(step.to.begin(), step.to.end());
    }
  }
  partners.all.insert(partners.receivers.begin(), partners.receivers.end());
  return partners;
}

Communicator::Communicator(Host& host, Rank ranks, std::span<const proto::accl::Call> calls)
    : host_(host),
      ranks_(ranks),
      engine_(host.cpu, host.device.driver().bar + accl_reg::kRange.base),
      tuning_(read_tuning(engine_)),
      return_(host.device.driver().allocate_dma(sizeof(accl_reg::Return))) {
  std::uint64_t scratch_B = 0;
  for (const proto::accl::Call& call : calls) {
    const proto::accl::Plan own = plan(call);
    scratch_B = std::max(scratch_B, own.scratch_B());
    std::ranges::for_each(partners_in(own).all, [this](Rank peer) { peers_.try_emplace(peer); });
  }
  if (engine_.read(accl_reg::kUsesTcp) != 0) {
    stream_driver().bring_up(host);
  } else {
    verbs::CompletionQueue& unused = host.device.create_cq(1);
    for (auto& [peer, qp] : peers_) {
      qp = &host.device.create_qp({.send_cq = &unused, .send_depth = 1, .receive_depth = 1});
    }
  }
  const verbs::MemoryRegion scratch = host.device.register_memory(host.memory.allocate(scratch_B, MemoryKind::card));
  engine_.write(accl_reg::kScratch, scratch.address.value);
  engine_.write(accl_reg::kScratchKey, number(scratch.key));
  engine_.write(accl_reg::kReturn, return_.bus.value);
  engine_.write(accl_reg::kGroup, ranks << 16U | host.node);
  require_ok(engine_.read(accl_reg::kStatus));
}

void Communicator::connect(std::span<const std::unique_ptr<Communicator>> all, const verbs::QpAttributes& attributes) {
  for (const auto& [peer, qp] : peers_) {
    if (qp != nullptr) {
      verbs::QpAttributes own = attributes;
      own.send_psn = qp->attributes().send_psn;
      qp->connect(all[peer]->peers_.at(host_.node)->endpoint(), own);
    }
    const std::uint32_t handle =
        qp != nullptr ? number(qp->number()) : static_cast<std::uint32_t>(stream_driver().address_of(peer));
    engine_.write(accl_reg::kPeer, std::uint64_t{peer} << 32U | handle);
  }
  const auto is_connected = [this] {
    require_ok(engine_.read(accl_reg::kStatus));
    return engine_.read(accl_reg::kConnected) == peers_.size();
  };
  // TCP has its own limit of retries, which the status reports. Only a reset, which clears the group, goes unreported.
  while (!engine_.await(is_connected)) {
    sim::fail_if(engine_.read(accl_reg::kGroup) == 0,
                 "the NIC was reset while the collective engine was connecting to its peers");
  }
}

void Communicator::call(const proto::accl::Call& call, const verbs::MemoryRegion& source,
                        const verbs::MemoryRegion& result) {
  host_.cpu.work(host_.machine.costs.post, sim::Activity::posting);
  engine_.write(accl_reg::kSource, source.address.value);
  engine_.write(accl_reg::kResult, result.address.value);
  engine_.write(accl_reg::kKeys, std::uint64_t{number(result.key)} << 32U | number(source.key));
  engine_.write(accl_reg::kCall, accl_reg::encode(call));
  ++calls_;
  const auto look = [this] { return read_value<accl_reg::Return>(host_.machine.host_memory, return_.location); };
  host_.cpu.poll_until(
      {return_.location.value, sizeof(accl_reg::Return)}, [&] { return look().count == calls_; },
      "the end of a collective");
  require_ok(look().status);
}

void Communicator::drain() const {
  static_cast<void>(engine_.await([this] { return engine_.read(accl_reg::kUnfinished) == 0; }));
}

}  // namespace nicsim::software
