#include "sim/register_spec.h"

#include <algorithm>
#include <charconv>

#include "sim/error.h"

namespace nicsim::sim {

std::vector<RegisterField> RegisterSpec::fields() const {
  std::vector<RegisterField> found;
  const char* const end = description.data() + description.size();
  for (const char* at = description.starts_with('[') ? description.data() : end; at != end;
       at = std::find(at, end, '[')) {
    unsigned high = 0;
    at = std::from_chars(at + 1, end, high).ptr;
    unsigned low = high;
    at = at != end && *at == ':' ? std::from_chars(at + 1, end, low).ptr : at;
    const std::string_view rest(at, end);
    ensure(rest.starts_with("] ") && low <= high && high < 8 * size_B,
           "a register's field is not written as [7:4] name");
    found.push_back(
        {rest.substr(2, rest.find_first_of(",;:.") - 2), low, ~std::uint64_t{0} >> (63 - high + low) << low});
  }
  return found;
}

std::uint64_t RegisterSpec::reserved_bits() const {
  std::uint64_t reserved = description.starts_with('[') ? ~std::uint64_t{0} : 0;
  for (const RegisterField& field : fields()) {
    reserved &= ~field.mask;
  }
  return reserved;
}

}  // namespace nicsim::sim
