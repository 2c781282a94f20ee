#pragma once

#include <map>
#include <string>

#include "report/capture/cut_frames.h"
#include "report/capture/other_frames.h"
#include "report/capture/pcap_reader.h"
#include "report/capture/sequence_check.h"
#include "report/table.h"

namespace nicsim::capture {

/// Checks RoCEv2 frames one at a time, in memory that grows only with the number of QPs.
class CaptureCheck {
 public:
  /// A flow is one direction of a QP. This allows for the most QPs that a NIC has.
  static constexpr std::size_t kMostFlows = 131072;
  static constexpr std::size_t kMostErrorsShown = 20;

  /// Throws an InputError past kMostFlows.
  void add(const CapturedFrame& frame);

  [[nodiscard]] std::uint64_t errors() const { return errors_ + cut_frames_.verdict().runts.size(); }
  /// If the frames so far hold nothing to check: the cause and the remedy.
  [[nodiscard]] std::optional<std::string> why_unusable() const;

  /// A row for each QP, then notes, errors and the verdict.
  [[nodiscard]] std::string summary() const;

 private:
  struct FlowKey {
    proto::IpAddress source;
    proto::IpAddress destination;
    proto::QpNumber qp{};

    friend auto operator<=>(const FlowKey&, const FlowKey&) = default;
  };

  struct Flow {
    std::optional<proto::Service> service;
    std::uint32_t mtu_B = 0;
    std::uint64_t packets = 0, datagrams = 0, acks = 0, naks = 0, rnr_naks = 0, cnps = 0;
    SequenceCheck requests;
    SequenceCheck responses;
  };

  std::optional<std::string> check(const CapturedFrame& frame);
  std::optional<std::string> follow(const proto::Packet& packet);
  void for_each_row(const report::CellsVisitor& visit) const;
  [[nodiscard]] std::string notes() const;
  [[nodiscard]] std::string error_lines() const;

  std::map<FlowKey, Flow> flows_;
  /// The path MTU last seen between two addresses.
  std::map<std::pair<proto::IpAddress, proto::IpAddress>, std::uint32_t> mtus_B_;
  std::uint64_t frames_ = 0, roce_frames_ = 0, congestion_marks_ = 0;
  /// Frames that end inside their BTH, and acknowledgements that end inside their AETH.
  std::uint64_t cut_bths_ = 0, cut_aeths_ = 0;
  std::uint64_t unknown_opcodes_ = 0, valid_icrcs_ = 0, errors_ = 0;
  CutFrames cut_frames_;
  OtherFrames other_frames_;
  /// The errors that are shown, by the number of their frame.
  std::multimap<std::uint64_t, std::string> first_errors_;
};

}  // namespace nicsim::capture
