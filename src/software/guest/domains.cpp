// libibverbs: protection domains, regions and address handles.

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "software/guest/verbs.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

using namespace nicsim::guest;

extern "C" {

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  static std::uint32_t domains = 0;
  return &(new Domain{{context, ++domains}})->visible;
}

int ibv_dealloc_pd(ibv_pd* domain) {
  return whole<Domain>(domain).users > 0 ? EBUSY : (delete &whole<Domain>(domain), 0);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* address, std::size_t size_B, std::uint64_t alias, unsigned access) {
  if (address == nullptr && size_B == SIZE_MAX) {
    return refuse("a region over the whole address space");
  }
  const auto first = reinterpret_cast<std::uint64_t>(address);
  const std::uint64_t before_B = first % static_cast<std::uint64_t>(getpagesize());
  if (msync(static_cast<char*>(address) - before_B, before_B + size_B, MS_ASYNC) != 0) {
    return fail_with(EFAULT);
  }
  const auto answer = call(
      RegisterMemory{{}, owner_of(domain), first, size_B, (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : alias, access});
  whole<Domain>(domain).users += answer.error == 0 ? 1 : 0;
  return answer.error != 0 ? fail_with(answer.error) : new ibv_mr{domain->context, domain,       address,     size_B,
                                                                  answer.reply,    answer.reply, answer.reply};
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* domain, void* address, std::size_t size_B, std::uint64_t alias, int access) {
  return ibv_reg_mr_iova2(domain, address, size_B, alias, static_cast<unsigned>(access));
}

ibv_mr* ibv_reg_mr(ibv_pd* domain, void* address, std::size_t size_B, int access) {
  return ibv_reg_mr_iova(domain, address, size_B, reinterpret_cast<std::uint64_t>(address), access);
}

int ibv_dereg_mr(ibv_mr* region) {
  const int error = call(DeregisterMemory{{}, nic_of(region->context), region->handle}).error;
  --whole<Domain>(region->pd).users;
  delete region;
  return error;
}

ibv_ah* ibv_create_ah(ibv_pd* domain, ibv_ah_attr* attributes) {
  const auto answer = call(CreateAddressHandle{{}, nic_of(domain->context), *attributes});
  return answer.error != 0 ? fail_with(answer.error) : new ibv_ah{domain->context, domain, answer.reply};
}

int ibv_destroy_ah(ibv_ah* handle) { return delete handle, 0; }

// An IPv4 header fills the second half of the room, with its source 8 bytes from the end.
int ibv_init_ah_from_wc(ibv_context* context, std::uint8_t port, ibv_wc* /*completion*/, ibv_grh* header,
                        ibv_ah_attr* into) {
  *into = {{header->sgid, 0, 0, 0xFF, 0}, 0, 0, 0, 0, 1, port};
  if (IN6_IS_ADDR_V4MAPPED(welcome.nic.at(nic_of(context)).gid.data())) {
    std::memcpy(into->grh.dgid.raw, welcome.nic.at(nic_of(context)).gid.data(), sizeof into->grh.dgid.raw);
    std::memcpy(&into->grh.dgid.raw[12], &header->dgid.raw[8], 4);
  }
  return 0;
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* domain, ibv_wc* completion, ibv_grh* header, std::uint8_t port) {
  ibv_ah_attr attributes{};
  ibv_init_ah_from_wc(domain->context, port, completion, header, &attributes);
  return ibv_create_ah(domain, &attributes);
}
}
