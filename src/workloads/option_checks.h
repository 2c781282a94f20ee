#pragma once

#include <fmt/format.h>

#include "config/quantity.h"
#include "workloads/options.h"

namespace nicsim::workloads {

inline constexpr std::uint64_t kLargestBuffer_B = 16 * sim::kGiB;
/// Of real memory, for the pages that a run touches.
inline constexpr std::uint64_t kMostResident_B = 8 * sim::kGiB;
inline constexpr std::uint64_t kMostQps = 65536;
inline constexpr std::uint64_t kMostLatencySamples = 10'000'000;
inline constexpr std::uint64_t kLargestOfAllSizes_B = 8 * sim::kMiB;

/// What -a runs.
inline std::vector<std::uint32_t> all_sizes_up_to(std::uint64_t largest_B) {
  std::vector<std::uint32_t> sizes_B;
  for (std::uint32_t size_B = 2; size_B <= largest_B; size_B *= 2) {
    sizes_B.push_back(size_B);
  }
  return sizes_B;
}

template <class... Arguments>
void refuse_if(bool is_wrong, fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  if (is_wrong) {
    throw sim::InputError(fmt::format(message, std::forward<Arguments>(arguments)...));
  }
}

inline std::string size_text(std::uint64_t size_B) { return sim::format_quantity(size_B, sim::Dimension::size); }

/// For estimates of memory: `iterations`, or if a term ends the run, what 800 Gb/s or 500 Mpps could carry in it.
std::uint64_t most_messages(std::uint64_t iterations, std::optional<sim::Time> duration, std::uint64_t size_B);
/// The option that says how long it runs.
inline const char* length_option(std::optional<sim::Time> duration) { return duration ? "--duration" : "-n"; }
/// Throws an InputError if a window is too small, which names `smaller` if no window is large enough.
void check_window(std::uint64_t window_B, std::uint64_t needed_B, std::string_view content, std::string_view smaller);

// Each throws an InputError for options that the platform or this machine cannot carry.
void fit_to_ernic(const Limits& limits, Options& options);
void check_bar(const Options& options, std::uint64_t needed_B, const Limits& limits);
void check_memory(const Options& options, const Limits& limits);

}  // namespace nicsim::workloads
