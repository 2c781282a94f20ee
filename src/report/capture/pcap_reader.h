#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "proto/wire/bytes.h"

struct pcap;

namespace nicsim::capture {

struct CapturedFrame {
  /// Valid until the next frame is read.
  proto::ConstBytes bytes;
  /// The capture kept only the start of the frame.
  bool is_snapshot = false;
};

/// Streams the Ethernet frames of a pcap or pcapng file. Every problem is an InputError that names its cause.
class PcapReader {
 public:
  explicit PcapReader(std::string path);

  std::optional<CapturedFrame> next();

 private:
  std::string path_;
  std::unique_ptr<pcap, void (*)(pcap*)> file_;
  std::uint64_t frames_ = 0;
};

}  // namespace nicsim::capture
