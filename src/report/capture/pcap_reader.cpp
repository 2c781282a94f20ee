#include "report/capture/pcap_reader.h"

#include <fmt/format.h>
#include <pcap/pcap.h>

#include <array>
#include <filesystem>

#include "sim/error.h"

namespace nicsim::capture {

PcapReader::PcapReader(std::string path) : path_(std::move(path)), file_(nullptr, pcap_close) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path_, error);
  // libpcap takes `-` for the standard input.
  if (path_ != "-" && (error || std::filesystem::is_directory(status))) {
    throw sim::InputError(
        fmt::format("{}: {}; name a pcap or pcapng file", path_, error ? error.message() : "it is a folder"));
  }
  if (std::filesystem::file_size(path_, error) == 0) {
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
  // libpcap reads a pcapng file only if all its interfaces have one link type and one snapshot length.
  if (result != 1 && std::string_view(pcap_geterr(file_.get())).starts_with("an interface has")) {
    throw sim::InputError(fmt::format(
        "{}: its interfaces were captured in different ways: {}; if all are Ethernet, convert it with editcap -F pcap",
        path_, pcap_geterr(file_.get())));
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
