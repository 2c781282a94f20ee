#include "models/slot/examples.h"

#include <bit>

namespace nicsim::slot {
namespace {

class Copy final : public StreamKernel {
 public:
  Copy() : StreamKernel(1) {}

  void begin(const Arguments& /*arguments*/) override {}
  void process(Beat& /*beat*/) override {}
};

class Transform final : public StreamKernel {
 public:
  Transform() : StreamKernel(2) {}

  void begin(const Arguments& arguments) override { addend_ = static_cast<std::uint32_t>(arguments[0]); }
  void process(Beat& beat) override {
    for (std::size_t index = 0; index < kBeat_B / sizeof addend_; ++index) {
      beat.set_word(index, beat.word<std::uint32_t>(index) + addend_);
    }
  }

 private:
  std::uint32_t addend_ = 0;
};

class Search final : public StreamKernel {
 public:
  // The latency is that of the comparators, and a tree that counts 64 bits.
  Search() : StreamKernel(8) {}

  void begin(const Arguments& arguments) override {
    pattern_ = arguments[0];
    length_B_ = (static_cast<unsigned>(std::bit_width(pattern_)) + 7) / 8;
    seen_B_ = matches_ = 0;
  }

  void process(Beat& beat) override {
    std::uint64_t ends = 0;
    for (std::uint32_t index = 0; index < beat.size_B && length_B_ > 0; ++index) {
      window_ = window_ >> 8U | std::uint64_t{beat.bytes.at(index)} << 56U;
      if (++seen_B_ >= length_B_ && window_ >> (64 - (8 * length_B_)) == pattern_) {
        ends |= std::uint64_t{1} << index;
        ++matches_;
      }
    }
    beat.size_B = beat.size_B > 0 ? sizeof ends : 0;
    beat.set_word(0, ends);
  }

  Return end() override { return {length_B_ > 0 ? Status::ok : Status::bad_call, matches_}; }

 private:
  std::uint64_t pattern_ = 0;
  unsigned length_B_ = 0;
  /// The last eight bytes, with the newest at the top.
  std::uint64_t window_ = 0;
  std::uint64_t seen_B_ = 0;
  std::uint64_t matches_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_copy() { return std::make_unique<Copy>(); }
std::unique_ptr<Kernel> make_transform() { return std::make_unique<Transform>(); }
std::unique_ptr<Kernel> make_search() { return std::make_unique<Search>(); }

}  // namespace nicsim::slot
