#include "systems/accl/formats/message.h"

#include <cstring>

namespace nicsim::proto::accl {

void add_integers(Bytes sum, ConstBytes addend) {
  using Word [[gnu::vector_size(kHeader_B)]] = std::uint32_t;
  const auto add = [to = sum.data(), from = addend.data()](std::size_t at_B, std::size_t length_B) {
    Word left{};
    Word right{};
    std::memcpy(&left, to + at_B, length_B);
    std::memcpy(&right, from + at_B, length_B);
    left += right;
    std::memcpy(to + at_B, &left, length_B);
  };
  const std::size_t whole_B = sum.size() / sizeof(Word) * sizeof(Word);
  for (std::size_t at_B = 0; at_B < whole_B; at_B += sizeof(Word)) {
    add(at_B, sizeof(Word));
  }
  if (whole_B < sum.size()) {
    add(whole_B, sum.size() - whole_B);
  }
}

}  // namespace nicsim::proto::accl
