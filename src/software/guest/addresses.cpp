#include "software/guest/addresses.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <strings.h>

#include <cstring>
#include <string>

#include "software/guest/link.h"

namespace nicsim::guest {
namespace {

constexpr std::size_t kMappedPrefix_B = 12;

bool is_v4(const Gid& gid) { return IN6_IS_ADDR_V4MAPPED(gid.data()); }

/// A node's name as digits. Any other is left as it is, and resolves only if it is digits already.
std::string in_digits(const char* name, int family) {
  for (unsigned node = 0; node < welcome.nodes; ++node) {
    if (strcasecmp(name, ("node" + std::to_string(node)).c_str()) == 0) {
      const Gid& gid = (family == AF_INET ? welcome.node_ipv4 : welcome.node_address).at(node);
      const bool as_v4 = is_v4(gid) && family != AF_INET6;
      std::array<char, INET6_ADDRSTRLEN> text{};
      return inet_ntop(as_v4 ? AF_INET : AF_INET6, &gid.at(as_v4 ? kMappedPrefix_B : 0), text.data(), text.size());
    }
  }
  return strcasecmp(name, "localhost") != 0 ? name : family == AF_INET6 ? "::1" : "127.0.0.1";
}

}  // namespace

std::optional<SocketAddress> address_from(const sockaddr* address) {
  SocketAddress found;
  if (address != nullptr && address->sa_family == AF_INET) {
    const auto* v4 = reinterpret_cast<const sockaddr_in*>(address);
    found.gid[10] = found.gid[11] = 0xFF;
    std::memcpy(&found.gid[kMappedPrefix_B], &v4->sin_addr, sizeof v4->sin_addr);
    found.port = ntohs(v4->sin_port);
  } else if (address != nullptr && address->sa_family == AF_INET6) {
    const auto* v6 = reinterpret_cast<const sockaddr_in6*>(address);
    std::memcpy(found.gid.data(), &v6->sin6_addr, found.gid.size());
    found.port = ntohs(v6->sin6_port);
  } else {
    return std::nullopt;
  }
  return found;
}

socklen_t write_address(const SocketAddress& address, bool is_v6, sockaddr_storage& into) {
  into = {};
  if (!is_v6 && is_v4(address.gid)) {
    sockaddr_in v4{AF_INET, htons(address.port), {}, {}};
    std::memcpy(&v4.sin_addr, &address.gid[kMappedPrefix_B], sizeof v4.sin_addr);
    std::memcpy(&into, &v4, sizeof v4);
    return sizeof v4;
  }
  sockaddr_in6 v6{AF_INET6, htons(address.port), 0, {}, 0};
  std::memcpy(&v6.sin6_addr, address.gid.data(), address.gid.size());
  std::memcpy(&into, &v6, sizeof v6);
  return sizeof v6;
}

}  // namespace nicsim::guest

using namespace nicsim::guest;

extern "C" {

// glibc gets one address in digits, and so asks no name server and opens no socket to sort its answers.
int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
  if (!is_simulated()) {
    return NEXT(getaddrinfo)(name, service, hints, found);
  }
  addrinfo wanted = hints != nullptr ? *hints : addrinfo{};
  wanted.ai_flags = (wanted.ai_flags | AI_NUMERICHOST) & ~AI_ADDRCONFIG;
  wanted.ai_socktype = wanted.ai_socktype != 0 ? wanted.ai_socktype : SOCK_STREAM;
  if (name == nullptr && wanted.ai_family == AF_UNSPEC) {
    wanted.ai_family = is_v4(welcome.node_address[0]) ? AF_INET : AF_INET6;
  }
  return NEXT(getaddrinfo)(name != nullptr ? in_digits(name, wanted.ai_family).c_str() : nullptr, service, &wanted,
                           found);
}

int getnameinfo(const sockaddr* address, socklen_t address_B, char* host, socklen_t host_B, char* service,
                socklen_t service_B, int flags) {
  return NEXT(getnameinfo)(address, address_B, host, host_B, service, service_B,
                           is_simulated() ? flags | NI_NUMERICHOST : flags);
}

hostent* gethostbyname(const char* name) {
  if (!is_simulated()) {
    return NEXT(gethostbyname)(name);
  }
  const std::string digits = in_digits(name, AF_INET);
  in_addr parsed{};
  return inet_pton(AF_INET, digits.c_str(), &parsed) == 1 ? NEXT(gethostbyname)(digits.c_str())
                                                          : (h_errno = HOST_NOT_FOUND, nullptr);
}
}
