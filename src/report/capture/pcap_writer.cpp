#include "report/capture/pcap_writer.h"

#include <fmt/format.h>
#include <pcap/pcap.h>

#include "config/input_file.h"

namespace nicsim::capture {
namespace {

constexpr int kSnapshot_B = 65535;
/// The header of a pcap file, in either byte order, for nanosecond stamps and that snapshot length. A capture of
/// tcpdump's has others.
constexpr report::OutputKind kCapture{
    "a capture", R"(\x4d\x3c\xb2\xa1[\s\S]{12}\xff\xff\x00\x00|\xa1\xb2\x3c\x4d[\s\S]{12}\x00\x00\xff\xff)"};

/// libpcap would take a dash for standard output.
std::string not_a_dash(const std::string& path) {
  sim::refuse_if(path == "-", "--pcap: standard output carries the results; name a file or a pipe");
  return path;
}

}  // namespace

PcapWriter::PcapWriter(const std::string& path)
    : place_(not_a_dash(path), kCapture),
      format_(pcap_open_dead_with_tstamp_precision(DLT_EN10MB, kSnapshot_B, PCAP_TSTAMP_PRECISION_NANO), pcap_close),
      file_(pcap_dump_open(format_.get(), place_.draft().c_str()), pcap_dump_close) {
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
    throw sim::RunError(fmt::format("the capture {} is incomplete: it could not be written; is the disk full?",
                                    place_.name().string()));
  }
}

void PcapWriter::close(const report::Ending& ending) {
  const bool is_whole = pcap_dump_flush(file_.get()) == 0 && std::ferror(pcap_dump_file(file_.get())) == 0;
  place_.commit({ending.is_cut_short || !is_whole, ending.warnings});
}

}  // namespace nicsim::capture
