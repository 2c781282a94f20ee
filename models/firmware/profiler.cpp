#include "models/firmware/profiler.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace nicsim::firmware {

Profiler::Profiler(const riscv::Image& image) : functions_{{{}, {"(no name)"}}} {
  std::map<std::string, unsigned> uses;
  for (auto symbol = image.functions.begin(); symbol != image.functions.end(); ++symbol) {
    const std::uint64_t next = symbol + 1 != image.functions.end() ? symbol[1].address : std::uint64_t{1} << 32U;
    // Static functions of different files may share a name.
    const unsigned use = ++uses[symbol->name];
    functions_.push_back({{symbol->address, symbol->size_B > 0 ? symbol->size_B : next - symbol->address},
                          {use == 1 ? symbol->name : fmt::format("{}#{}", symbol->name, use)}});
  }
}

std::size_t Profiler::index_of(std::uint32_t pc) const {
  const auto found =
      std::ranges::upper_bound(functions_, pc, {}, [](const Function& function) { return function.range.base; }) - 1;
  return found->range.contains(pc) ? static_cast<std::size_t>(found - functions_.begin()) : 0;
}

void Profiler::enter(std::size_t function, bool is_tail_call) {
  // Code that switches stacks or never returns must not grow this without end.
  constexpr std::size_t kDeepest = 1U << 16U;
  ++functions_[function].counts.calls;
  if (stack_.size() == kDeepest) {
    unrecorded_calls_ += is_tail_call ? 0 : 1;
    return;
  }
  // Functions that jump to one another, as a state machine's do, take each other's place.
  if (is_tail_call && functions_[function].depth > 0) {
    while (!stack_.empty() && stack_.back().is_tail_call) {
      leave();
    }
  }
  ++functions_[function].depth;
  stack_.push_back({function, cycles_, is_tail_call});
}

void Profiler::leave() {
  Function& function = functions_[stack_.back().function];
  function.counts.total_cycles += --function.depth == 0 ? cycles_ - stack_.back().entered_cycles : 0;
  stack_.pop_back();
}

void Profiler::leave_all() {
  unrecorded_calls_ = 0;
  while (!stack_.empty()) {
    leave();
  }
}

void Profiler::on_jump(std::uint32_t target) {
  if (!functions_[current_].range.contains(target)) {
    if (const std::size_t function = index_of(target); functions_[function].range.base == target) {
      enter(function, true);
    }
  }
}

void Profiler::on_return() {
  if (unrecorded_calls_ > 0) {
    --unrecorded_calls_;
    return;
  }
  for (bool is_tail_call = true; is_tail_call && !stack_.empty(); leave()) {
    is_tail_call = stack_.back().is_tail_call;
  }
}

std::string Profiler::describe(std::uint32_t pc) const {
  constexpr std::size_t kMostCallers = 4;
  const std::size_t function = index_of(pc);
  std::vector<std::string_view> callers;
  // The bottom of the stack is the start-up code.
  auto frame =
      std::find_if(stack_.rbegin(), stack_.rend(), [&](const Frame& other) { return other.function == function; });
  for (; stack_.rend() - frame > 2 && callers.size() < kMostCallers; ++frame) {
    callers.emplace_back(functions_[frame[1].function].counts.name);
  }
  return fmt::format("{} (pc {:#x}{}{})", functions_[function].counts.name, pc, callers.empty() ? "" : ", from ",
                     fmt::join(callers, ", from "));
}

std::vector<report::Profile::Function> Profiler::functions() const {
  Profiler ended = *this;
  ended.leave_all();
  std::vector<report::Profile::Function> ran;
  for (Function& function : ended.functions_) {
    function.counts.total_cycles = std::max(function.counts.total_cycles, function.counts.own_cycles);
    if (function.counts.own_cycles > 0) {
      ran.push_back(std::move(function.counts));
    }
  }
  std::ranges::stable_sort(ran, std::greater(), &report::Profile::Function::total_cycles);
  return ran;
}

}  // namespace nicsim::firmware
