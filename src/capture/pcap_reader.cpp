#include "capture/pcap_reader.h"

#include <fmt/format.h>
#include <pcap/pcap.h>

#include <array>
#include <filesystem>

#include "sim/error.h"

namespace nicsim::capture {

PcapReader::PcapReader(std::string path) : path_(std::move(path)), file_(nullptr, pcap_close) {
  if (std::error_code error; std::filesystem::file_size(path_, error) == 0) {
    throw sim::InputError(fmt::format("{}: the file is empty; record the capture again", path_));
  }
  std::array<char, PCAP_ERRBUF_SIZE> problem{};
  file_.reset(pcap_open_offline(path_.c_str(), problem.data()));
  if (!file_) {
    throw sim::InputError(fmt::format(
        "{} cannot be read as a capture: {}; give a whole pcap or pcapng file, not compressed", path_, problem.data()));
  }
  if (const int link = pcap_datalink(file_.get()); link != DLT_EN10MB) {
    throw sim::InputError(fmt::format("{}: the link type is {}, not Ethernet; capture on one Ethernet interface", path_,
                                      pcap_datalink_val_to_description_or_dlt(link)));
  }
}

std::optional<CapturedFrame> PcapReader::next() {
  pcap_pkthdr* header = nullptr;
  const u_char* data = nullptr;
  const int result = pcap_next_ex(file_.get(), &header, &data);
  if (result == PCAP_ERROR_BREAK) {
    return std::nullopt;
  }
  if (result != 1) {
    throw sim::InputError(
        fmt::format("{}: the file is truncated or damaged after frame {}: {}; copy it again, or repair it with editcap",
                    path_, frames_, pcap_geterr(file_.get())));
  }
  ++frames_;
  return CapturedFrame{{data, header->caplen}, header->caplen < header->len};
}

}  // namespace nicsim::capture
