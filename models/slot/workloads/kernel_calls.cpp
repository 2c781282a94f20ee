#include "models/slot/workloads/kernel_calls.h"

#include <charconv>

#include "config/input_file.h"
#include "models/slot/workloads/plain_stream.h"
#include "workloads/option_checks.h"

namespace nicsim::platforms {
namespace {

using workloads::refuse_if;

constexpr report::OutputKind kKernelOutput{"a kernel's output", ""};

KernelArgument parse_argument(const std::string& text) {
  KernelArgument argument;
  if (constexpr std::string_view kText = "text:"; text.starts_with(kText)) {
    refuse_if(text.size() > kText.size() + sizeof argument.value, "--arguments: '{}' has more than 8 bytes", text);
    std::memcpy(&argument.value, &text[kText.size()], text.size() - kText.size());
    return argument;
  }
  const std::string word = sim::normalised(text);
  const std::vector names = sim::split("input size output room key", ' ');
  argument.kind = static_cast<KernelArgument::Kind>(std::ranges::find(names, word) - names.begin());
  const bool is_hex = word.starts_with("0x");
  const char* end = word.data() + word.size();
  refuse_if(argument.kind == KernelArgument::Kind::number &&
                std::from_chars(word.data() + (is_hex ? 2 : 0), end, argument.value, is_hex ? 16 : 10) !=
                    std::from_chars_result{end, std::errc()},
            "--arguments: '{}' is neither a number of 64 bits, as in 7 or 0xFF, nor text:BYTES, nor one of {}", text,
            fmt::join(names, ", "));
  return argument;
}

}  // namespace

std::vector<KernelArgument> read_kernel_arguments(const OffloadOrder& order) {
  std::vector<KernelArgument> arguments;
  if (const std::string words = order.text("arguments", ""); !words.empty()) {
    std::ranges::transform(sim::split(words, ','), std::back_inserter(arguments), parse_argument);
  }
  refuse_if(arguments.size() > slot::Arguments().size(), "--arguments: a call has 8; leave some out");
  return arguments;
}

KernelCalls::KernelCalls(const OffloadOrder& order, std::uint64_t usual_size_B)
    : kernel(find_kernel(order.operand)), plain_kernel_(kernel.make()) {
  const std::string input_file = order.text("input", "");
  if (!input_file.empty()) {
    refuse_if(order.request.size_B.has_value(), "--input gives the size; leave out -s");
    input_ = sim::read_bytes(input_file, "an input", 256);
    order.options["input-hash"] = fmt::format("{:x}", std::hash<std::string>()(*input_));
  }
  size_B = static_cast<std::uint32_t>(input_ ? input_->size() : order.request.size_B.value_or(usual_size_B));
  refuse_if(size_B == 0, "the input is empty; give it a byte or more");
  room_B_ = static_cast<std::uint32_t>(
      order.quantity("room", sim::Dimension::size, std::to_string(std::max(size_B, sim::kPage_B)).c_str(), "1..1GiB"));
  saved_output_ = order.text("save", "");
  std::error_code absent;
  refuse_if(std::filesystem::equivalent(input_file, saved_output_, absent),
            "--save {}: that is the input; name another file", saved_output_);
  report::require_replaceable(saved_output_, kKernelOutput);
  arguments_ = read_kernel_arguments(order);
  order.options.insert({{"kernel", kernel.name}, {"size", std::to_string(size_B)}});
}

std::uint64_t KernelCalls::place_B() const {
  return std::uint64_t{output_offset_B()} + sim::round_up(room_B_, sim::kPage_B);
}

proto::Segment KernelCalls::input_in(const proto::Segment& place) const { return {place.address, size_B, place.key}; }

proto::Segment KernelCalls::room_in(const proto::Segment& place) const {
  return {place.address + output_offset_B(), room_B_, place.key};
}

slot::Arguments KernelCalls::arguments_for(const proto::Segment& place) const {
  slot::Arguments words{};
  std::ranges::transform(arguments_, words.begin(), [&](const KernelArgument& argument) {
    return std::to_array<std::uint64_t>(
               {place.address.value, size_B, room_in(place).address.value, room_B_, number(place.key), argument.value})
        .at(static_cast<std::size_t>(argument.kind));
  });
  return words;
}

proto::ConstBytes KernelCalls::bytes_for(std::uint64_t seed, std::uint64_t call) {
  plain_.bytes.assign(place_B(), 0);
  if (input_) {
    std::ranges::copy(*input_, plain_.bytes.begin());
  } else {
    std::ranges::copy(workloads::stream_input(seed, call, size_B), plain_.bytes.begin());
  }
  return plain_.bytes;
}

void KernelCalls::require_success(std::uint64_t call, slot::Status status) {
  if (status != slot::Status::ok) {
    throw sim::RunError(fmt::format("call {} failed: {}{}", call, describe(status),
                                    status == slot::Status::no_room    ? "; raise --room"
                                    : status == slot::Status::bad_call ? "; change --arguments"
                                                                       : ""));
  }
}

void KernelCalls::run_plainly(std::uint64_t seed, std::uint64_t call, const proto::Segment& place) {
  bytes_for(seed, call);
  plain_.address = place.address;
  plain_.key = place.key;
  const slot::Job job{{{}, arguments_for(place)},
                      slot::Transfer{{}, place.address, size_B, place.key},
                      slot::Transfer{{}, room_in(place).address, room_B_, place.key}};
  last_ = slot::run_untimed(*plain_kernel_, job, plain_, plain_registers_);
  require_success(call, last_.status);
}

void KernelCalls::check(std::uint64_t seed, std::uint64_t call, const proto::Segment& place, const Return& found,
                        proto::ConstBytes landed) {
  run_plainly(seed, call, place);
  const bool are_bytes_right = std::ranges::equal(landed, plain_.bytes);
  if (found.value != last_.value || found.output_B != last_.output_B || !are_bytes_right) {
    throw sim::RunError(
        fmt::format("wrong data: in call {} the kernel gave other {} in its slot than as a plain function; its "
                    "results may not depend on timing, or on static variables",
                    call, are_bytes_right ? "results" : "bytes"));
  }
}

report::Row KernelCalls::measure(const software::Cpu& cpu, const std::function<bool(std::uint64_t)>& is_made,
                                 std::uint32_t depth, const std::function<void(std::uint64_t)>& post,
                                 const std::function<void(std::uint64_t)>& finish) const {
  const sim::Time start = cpu.now();
  std::vector<sim::Time> times;
  sim::Ring<sim::Time> posted_at;
  std::uint64_t count = 0;
  const auto fill = [&] {
    for (; posted_at.size() < depth && is_made(count); ++count) {
      posted_at.push(cpu.now());
      post(count);
    }
  };
  for (fill(); !posted_at.empty(); fill()) {
    finish(times.size());
    times.push_back(cpu.now() - posted_at.pop());
  }
  std::ranges::sort(times);
  report::Row row{.size_B = size_B, .iterations = count, .times = report::Times::of(times, 1)};
  // How much of its input a kernel with no streams has read is its own business.
  row.rates.emplace().add(count, has_streams() ? count * size_B : 0, cpu.now() - start);
  return row;
}

void KernelCalls::report(software::Host& host) const {
  host.machine.print(fmt::format("the last call returned {} and gave {} B", last_.value, last_.output_B));
  if (saved_file_) {
    saved_file_->write(
        {reinterpret_cast<const char*>(&plain_.bytes[output_offset_B()]), has_streams() ? last_.output_B : room_B_});
    saved_file_->close();
  }
}

void KernelCalls::open_saved_file() {
  if (!saved_output_.empty() && !saved_file_) {
    saved_file_ = std::make_unique<report::OutputFile>(saved_output_, kKernelOutput);
  }
}

}  // namespace nicsim::platforms
