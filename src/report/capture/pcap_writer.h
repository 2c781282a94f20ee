#pragma once

#include <memory>
#include <string>

#include "proto/wire/bytes.h"
#include "report/output_file.h"
#include "sim/units.h"

struct pcap;
struct pcap_dumper;

namespace nicsim::capture {

/// Streams Ethernet frames, without their FCS, to a pcap file with nanosecond stamps.
class PcapWriter {
 public:
  /// Throws an InputError if the file cannot be made.
  explicit PcapWriter(const std::string& path);

  void write(sim::Time at, proto::ConstBytes frame);
  /// Throws a RunError if anything could not be written.
  void flush();
  void close(const report::Ending& ending);

 private:
  report::OutputPlace place_;
  std::unique_ptr<pcap, void (*)(pcap*)> format_;
  std::unique_ptr<pcap_dumper, void (*)(pcap_dumper*)> file_;
};

}  // namespace nicsim::capture
