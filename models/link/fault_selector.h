#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <map>
#include <vector>

#include "models/link/fault.h"
#include "proto/wire/packet.h"
#include "sim/random.h"

namespace nicsim::link {

/// Decides, from what is on the wire alone, which faults hit a frame.
class FaultSelector {
 public:
  FaultSelector(const std::vector<Fault>& faults, std::uint64_t seed);

  [[nodiscard]] bool empty() const { return aims_.empty(); }

  /// Call this for each RoCE frame, in order of time. One that a switch sends is only looked at.
  std::vector<const Fault*> select(std::optional<unsigned> sender, const proto::Packet& packet, sim::Time at);

  [[nodiscard]] std::vector<std::string> never_fired() const;

 private:
  struct Aim {
    Fault fault;
    sim::Random random;
    std::uint64_t fired = 0;
  };

  /// The requests, or the responses, from one node to one QP.
  struct Flow {
    proto::Psn first;
    proto::Psn newest;
    /// By the low bits of the PSN, which keeps it bounded: the whole PSN, and its frames so far.
    boost::unordered_flat_map<std::uint16_t, std::pair<proto::Psn, std::uint64_t>> attempts{};
  };
  struct FlowKey {
    proto::IpAddress from, to;
    bool is_response;
    proto::QpNumber qp;

    friend auto operator<=>(const FlowKey&, const FlowKey&) = default;
  };

  Flow& flow_of(const FlowKey& key, proto::Psn psn);

  std::vector<Aim> aims_;
  std::map<FlowKey, Flow> flows_;
  std::map<unsigned, std::uint64_t> frames_sent_;
};

}  // namespace nicsim::link
