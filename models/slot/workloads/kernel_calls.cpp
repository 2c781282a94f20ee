#include "models/slot/workloads/kernel_calls.h"

#include <charconv>

#include "config/input_file.h"
#include "models/slot/offload.h"
#include "models/slot/workloads/plain_stream.h"
#include "sim/fail_if.h"
#include "workloads/common_options.h"

namespace nicsim::slot {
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

NamedKernel kernel_of(const workloads::RunLine& line) {
  const std::string& word = line.operand.value();
  return find_kernel(word.find_first_of("./") == std::string::npos ? word : (line.folder / word).string());
}

std::optional<unsigned> claim_slot(workloads::Order& order, unsigned node,
                                   const std::function<bool(const NamedKernel&)>& matches) {
  const auto* slots = order.facts.find<SlotsConfig>(node);
  const std::string owner = fmt::format("node{}", node);
  const auto piece = [&](unsigned place) { return fmt::format("{} in slot {}", slots->kernels[place].name, place); };
  std::optional<unsigned> found;
  for (unsigned place = 0; slots != nullptr && place < slots->kernels.size(); ++place) {
    if (matches(slots->kernels[place]) && (!found || order.is_claimed(owner, piece(*found)))) {
      found = place;
    }
  }
  if (found) {
    order.claim(owner, piece(*found), "name it once more in nic.kernels");
  }
  return found;
}

std::optional<sim::BitRate> read_host_rate(workloads::Order& order, unsigned node) {
  if (!order.choice<bool>(option::kRunOn)) {
    refuse_if(order.has(option::kHostRate), "--host-rate needs --run-on host");
    return std::nullopt;
  }
  const sim::BitRate rate{order.number(option::kHostRate, order.facts.copy_rates.at(node).bps)};
  order.note(option::kHostRate, sim::format_quantity(rate.bps, sim::Dimension::rate));
  return rate;
}

std::vector<KernelArgument> read_kernel_arguments(workloads::Order& order) {
  std::vector<KernelArgument> arguments;
  if (const std::string words = order.text(option::kArguments); !words.empty()) {
    std::ranges::transform(sim::split(words, ','), std::back_inserter(arguments), parse_argument);
  }
  refuse_if(arguments.size() > Arguments().size(), "--arguments: a call has 8; leave some out");
  return arguments;
}

KernelCalls::KernelCalls(workloads::Order& order) : kernel(kernel_of(order.line)), plain_kernel_(kernel.make()) {
  const auto path_of = [&](const workloads::Option& file) {
    const std::string name = order.text(file);
    return name.empty() ? name : (order.line.folder / name).string();
  };
  const std::string input_file = path_of(option::kInput);
  if (!input_file.empty()) {
    refuse_if(order.has(workloads::option::kSize), "--input gives the size; leave out -s");
    input_ = sim::read_bytes(input_file, "an input", 256);
    order.record["input-hash"] = fmt::format("{:x}", std::hash<std::string>()(*input_));
  }
  size_B = order.number<std::uint32_t>(workloads::option::kSize, input_ ? std::optional(input_->size()) : std::nullopt);
  refuse_if(size_B == 0, "the input is empty; give it a byte or more");
  room_B_ = order.number<std::uint32_t>(option::kRoom, std::max(size_B, sim::kPage_B));
  order.note(option::kRoom, workloads::size_text(room_B_));
  saved_output_ = path_of(option::kSave);
  std::error_code absent;
  refuse_if(std::filesystem::equivalent(input_file, saved_output_, absent),
            "--save {}: that is the input; name another file", saved_output_);
  report::require_replaceable(saved_output_, kKernelOutput);
  arguments_ = read_kernel_arguments(order);
  order.record["kernel"] = kernel.name;
}

Arguments KernelCalls::arguments_for(const proto::Segment& place) const {
  Arguments words{};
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
    std::ranges::copy(stream_input(seed, call, size_B), plain_.bytes.begin());
  }
  return plain_.bytes;
}

void KernelCalls::require_success(std::uint64_t call, Status status) {
  sim::fail_if(status != Status::ok, "call {} failed: {}{}", call, describe(status),
               status == Status::no_room    ? "; raise --room"
               : status == Status::bad_call ? "; change --arguments"
                                            : "");
}

void KernelCalls::run_plainly(std::uint64_t seed, std::uint64_t call, const proto::Segment& place) {
  bytes_for(seed, call);
  plain_.address = place.address;
  plain_.key = place.key;
  const Job job{{{}, arguments_for(place)},
                Transfer{{}, place.address, size_B, place.key},
                Transfer{{}, room_in(place).address, room_B_, place.key}};
  last_ = run_untimed(*plain_kernel_, job, plain_, plain_registers_);
  require_success(call, last_.status);
}

void KernelCalls::check(std::uint64_t seed, std::uint64_t call, const proto::Segment& place, const Return& found,
                        proto::ConstBytes landed) {
  run_plainly(seed, call, place);
  const bool are_bytes_right = std::ranges::equal(landed, plain_.bytes);
  sim::fail_if(found.value != last_.value || found.output_B != last_.output_B || !are_bytes_right,
               "wrong data: in call {} the kernel gave other {} in its slot than as a plain function; its "
               "results may not depend on timing, or on static variables",
               call, are_bytes_right ? "results" : "bytes");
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

}  // namespace nicsim::slot
