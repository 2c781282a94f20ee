#include "report/capture/capture_check.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include "config/input_file.h"
#include "proto/wire/ecn.h"
#include "proto/wire/icrc.h"

namespace nicsim::capture {
namespace {

using proto::PacketKind;
using proto::ParseResult;
using proto::Service;
using proto::Syndrome;

std::string text_of(const proto::IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(address.is_v6 ? AF_INET6 : AF_INET, address.bytes.data(), text.data(), text.size());
}

/// Reliable datagram, XRC, Flush, Atomic Write and makers' own opcodes are real, but are not modelled.
bool exists_elsewhere(proto::Opcode opcode) {
  const auto value = static_cast<unsigned>(opcode);
  return value == 0x1C || value == 0x1D || (value >= 0x40 && value <= 0x55) || value >= 0xA0;
}

bool is_reserved(const proto::Aeth& aeth) {
  return !aeth.is_ack() && !aeth.is_rnr_nak() && aeth.syndrome != Syndrome::selective_nak &&
         (aeth.syndrome < Syndrome::sequence_error || aeth.syndrome > Syndrome::remote_operation_error);
}

}  // namespace

void CaptureCheck::add(const CapturedFrame& frame) {
  ++frames_;
  if (const std::optional problem = check(frame); problem && ++errors_ <= kMostErrorsShown) {
    first_errors_.emplace(frames_, *problem);
  }
}

std::optional<std::string> CaptureCheck::why_unusable() const {
  if (frames_ == 0) {
    return "the capture is empty: it has a header but no frames";
  }
  if (roce_frames_ == 0) {
    return other_frames_.explanation();
  }
  if (cut_bths_ == roce_frames_) {
    return "its RoCEv2 frames " + explain_early_cut(cut_frames_.longest_B());
  }
  return std::nullopt;
}

std::optional<std::string> CaptureCheck::check(const CapturedFrame& frame) {
  proto::Packet packet;
  const ParseResult result = proto::parse_packet(frame.bytes, packet);
  if (result == ParseResult::not_roce) {
    other_frames_.add(frame.bytes);
    return std::nullopt;
  }
  ++roce_frames_;
  congestion_marks_ += proto::is_marked(packet.route) ? 1 : 0;
  if (result == ParseResult::bad_length) {
    return "its IP and UDP lengths disagree, or do not fit its headers and pad";
  }
  const bool is_short = result == ParseResult::headers_cut || frame.bytes.size() < packet.layout.frame_B();
  cut_frames_.add(frame, frames_, is_short);
  cut_bths_ += result == ParseResult::headers_cut ? 1 : 0;
  if (!is_short && !proto::has_valid_icrc(packet)) {
    return fmt::format("bad ICRC (QP {}, PSN {})", number(packet.transport.destination_qp),
                       packet.transport.psn.value());
  }
  valid_icrcs_ += is_short ? 0 : 1;
  if (result == ParseResult::bad_version) {
    return "its BTH version is not 0";
  }
  if (result == ParseResult::unknown_opcode) {
    const bool exists = exists_elsewhere(packet.transport.opcode);
    unknown_opcodes_ += exists ? 1 : 0;
    return exists ? std::nullopt
                  : std::optional(
                        fmt::format("opcode {:#04x} is reserved", static_cast<unsigned>(packet.transport.opcode)));
  }
  return result == ParseResult::headers_cut ? std::nullopt : follow(packet);
}

std::optional<std::string> CaptureCheck::follow(const proto::Packet& packet) {
  Flow& flow = flows_[{packet.route.source_ip, packet.route.destination_ip, packet.transport.destination_qp}];
  sim::refuse_if(flows_.size() > kMostFlows, "frame {}: the capture has more than {} QPs; filter it by address first",
                 frames_, kMostFlows);
  ++flow.packets;
  const proto::OpcodeInfo& opcode = packet.opcode();
  if (opcode.kind == PacketKind::cnp) {
    ++flow.cnps;
    return std::nullopt;
  }
  flow.service = service_of(packet.transport.opcode);
  if (flow.service == Service::ud) {
    ++flow.datagrams;  // their PSNs come from many QPs, and nobody checks them
    return packet.layout.payload_B > proto::kLargestPathMtu_B
               ? std::optional("the datagram is longer than any path MTU")
               : std::nullopt;
  }
  const proto::Aeth& aeth = packet.transport.aeth;
  if (is_reserved(aeth) || (opcode.kind != PacketKind::acknowledge && !aeth.is_ack())) {
    return fmt::format("AETH syndrome {:#04x} is not allowed in {}", static_cast<unsigned>(aeth.syndrome), opcode.name);
  }
  if (opcode.kind == PacketKind::acknowledge) {
    std::uint64_t& of_syndrome = aeth.is_ack() ? flow.acks : aeth.is_rnr_nak() ? flow.rnr_naks : flow.naks;
    ++(packet.has_all_headers() ? of_syndrome : cut_aeths_);
    return std::nullopt;
  }
  // READ requests do not show their path MTU, but the responses to them do.
  const proto::Route& route = packet.route;
  std::uint32_t& pair_mtu_B = mtus_B_[std::minmax(route.source_ip, route.destination_ip)];
  std::optional problem = (opcode.is_response() ? flow.responses : flow.requests).add(packet, flow.mtu_B, pair_mtu_B);
  pair_mtu_B = opcode.is_last() ? pair_mtu_B : flow.mtu_B;
  return problem;
}

void CaptureCheck::for_each_row(const report::CellsVisitor& visit) const {
  visit({"from", "to", "qp", "service", "packets", "messages", "responses", "gaps", "resends", "acks", "naks",
         "rnr_naks", "cnps"});
  for (const auto& [key, flow] : flows_) {
    const char* service = !flow.service                 ? "-"
                          : flow.service == Service::rc ? "RC"
                          : flow.service == Service::uc ? "UC"
                                                        : "UD";
    report::Cells row = {text_of(key.source), text_of(key.destination), std::to_string(number(key.qp)), service};
    for (const std::uint64_t count :
         {flow.packets, flow.requests.messages + flow.datagrams, flow.responses.messages,
          flow.requests.gaps + flow.responses.gaps, flow.requests.resends + flow.responses.resends, flow.acks,
          flow.naks, flow.rnr_naks, flow.cnps}) {
      row.push_back(std::to_string(count));
    }
    visit(row);
  }
}

std::string CaptureCheck::notes() const {
  std::uint64_t mid_message = 0;
  std::uint64_t one_way = 0;
  std::uint64_t gaps = 0;
  for (const auto& [key, flow] : flows_) {
    mid_message += flow.requests.starts_in_mid_message || flow.responses.starts_in_mid_message ? 1 : 0;
    gaps += flow.requests.gaps + flow.responses.gaps;
    const auto back = flows_.lower_bound({key.destination, key.source, {}});
    one_way +=
        back == flows_.end() || back->first.source != key.destination || back->first.destination != key.source ? 1 : 0;
  }
  std::string text;
  const auto note = [&](std::string_view what, std::uint64_t count) {
    text += count > 0 ? fmt::format("note: {}: {}\n", what, count) : "";
  };
  note("QPs seen in one direction only", one_way);
  note("QPs that start in mid-message", mid_message);
  note("PSN gaps, from loss on the link or in the capture", gaps);
  note("truncated snapshots, whose ICRC cannot be checked", cut_frames_.verdict().cut_frames);
  text += cut_frames_.note(frames_);
  note("frames that are cut before their QP and PSN, and are in no row", cut_bths_);
  note("acknowledgements that are cut before they say ACK or NAK, and count as neither", cut_aeths_);
  note("frames of other services or later opcodes, checked only for their ICRC", unknown_opcodes_);
  note("frames marked as having met congestion", congestion_marks_);
  other_frames_.for_each_kind(note);
  return text;
}

std::string CaptureCheck::error_lines() const {
  std::multimap problems = first_errors_;
  for (const std::uint64_t frame : cut_frames_.verdict().runts) {
    problems.emplace(frame, "it is shorter than its UDP length says, and no other frame is cut there");
  }
  std::string text;
  std::size_t shown = 0;
  for (const auto& [frame, problem] : problems) {
    text += ++shown <= kMostErrorsShown ? fmt::format("error: frame {}: {}\n", frame, problem) : "";
  }
  return text + (errors() > kMostErrorsShown ? "error: further errors are not shown\n" : "");
}

std::string CaptureCheck::summary() const {
  return fmt::format("{}{}{}{}: {} frames, {} RoCEv2, {} valid ICRCs, {} errors\n",
                     report::format_rows([this](const auto& visit) { for_each_row(visit); }, "llrlrrrrrrrrr"), notes(),
                     error_lines(), errors() == 0 ? "passed" : "FAILED", frames_, roce_frames_, valid_icrcs_, errors());
}

}  // namespace nicsim::capture
