#include "config/remedy.h"

#include <algorithm>
#include <array>

namespace nicsim::sim {

// The usual options are those of perftest, and the usual parameters those of a RoCE NIC on PCIe.
Remedies::Remedies(Lever lever) {
  using enum Lever;
  using enum Remedy::Direction;
  static const std::map<Lever, Remedy> usual = {{messages, {"--iters"}},
                                                {message_size, {"--size"}},
                                                {packet_size, {"--mtu"}},
                                                {send_depth, {"--tx-depth"}},
                                                {receive_depth, {"--rx-depth"}},
                                                {queue_pairs, {"--qp"}},
                                                {threads, {"--threads"}},
                                                {post_list, {"--post_list"}},
                                                {completion_moderation, {"--cq-mod"}},
                                                {outstanding_reads, {"--outs"}},
                                                {retry_timeout, {"--qp-timeout", lower}},
                                                {offered_rate, {"--rate"}},
                                                {congestion_control, {"nic.cc.algorithm", change}},
                                                {switch_headroom, {"switch.headroom"}},
                                                {link_credits, {"link.cbfc.buffer"}},
                                                {receive_buffer, {"nic.rx_buffer"}},
                                                {host_link_latency, {"pcie.link_latency", lower}},
                                                {host_translations, {"iommu.entries"}},
                                                {doorbell_time, {"host.mmio_time", lower}},
                                                {poll_time, {"host.poll_time", lower}},
                                                {device_lines, {"host.mmio_time", lower}}};
  emplace_back(usual.at(lever)).lever = lever;
}

Remedies::Remedies(std::initializer_list<Remedies> lists) {
  for (const Remedies& list : lists) {
    insert(end(), list.begin(), list.end());
  }
}

Remedies::Remedies(Remedy::Direction direction, const std::string& prefix,
                   std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    push_back({prefix + std::string(name), direction});
  }
}

std::vector<std::string> Remedies::names() const {
  std::vector<std::string> names;
  std::ranges::transform(*this, std::back_inserter(names), &Remedy::name);
  return names;
}

std::string Remedies::text() const {
  constexpr std::array kVerbs = {"raise ", "lower ", "change "};
  std::string text;
  for (const Remedy& remedy : *this) {
    text += (text.empty() ? "" : ", ") + (kVerbs.at(static_cast<std::size_t>(remedy.direction)) + remedy.name);
  }
  return text;
}

void Levers::apply_to(Remedies& remedies) const {
  Remedies applied;
  for (const Remedy& remedy : remedies) {
    if (const auto found = remedy.lever ? bound_.find(*remedy.lever) : bound_.end(); found != bound_.end()) {
      applied.insert(applied.end(), found->second.begin(), found->second.end());
    } else if (has_options_ || !remedy.lever || !remedy.is_option()) {
      applied.push_back(remedy);
    }
  }
  remedies = std::move(applied);
}

}  // namespace nicsim::sim
