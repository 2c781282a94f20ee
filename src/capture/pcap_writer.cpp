#include "capture/pcap_writer.h"

#include <fmt/format.h>
#include <pcap/pcap.h>

#include "sim/error.h"

namespace nicsim::capture {
namespace {
constexpr int kSnapshot_B = 65535;
}

PcapWriter::PcapWriter(std::string path)
    : path_(std::move(path)),
      format_(pcap_open_dead_with_tstamp_precision(DLT_EN10MB, kSnapshot_B, PCAP_TSTAMP_PRECISION_NANO), pcap_close),
      file_(nullptr, pcap_dump_close) {
  if (path_ == "-") {
    throw sim::InputError("--pcap: standard output carries the results; name a file or a pipe");
  }
  file_.reset(pcap_dump_open(format_.get(), path_.c_str()));
  if (!file_) {
    throw sim::InputError(fmt::format("--pcap: cannot write {}", pcap_geterr(format_.get())));
  }
}

void PcapWriter::write(sim::Time at, proto::ConstBytes frame) {
  const auto stamp_ns = std::chrono::floor<std::chrono::nanoseconds>(at).count();
  const auto length_B = static_cast<bpf_u_int32>(frame.size());
  const pcap_pkthdr header{{stamp_ns / std::nano::den, stamp_ns % std::nano::den}, length_B, length_B};
  pcap_dump(reinterpret_cast<u_char*>(file_.get()), &header, frame.data());
}

void PcapWriter::flush() {
  if (pcap_dump_flush(file_.get()) != 0 || std::ferror(pcap_dump_file(file_.get())) != 0) {
    throw sim::RunError(fmt::format("the capture {} is incomplete: it could not be written; is the disk full?", path_));
  }
}

}  // namespace nicsim::capture
