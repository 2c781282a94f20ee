#include "proto/device/descriptors.h"

#include <algorithm>
#include <bit>

#include "sim/units.h"

namespace nicsim::proto {
namespace {

struct SendHeader {
  enum Flag : std::uint8_t { kSignalled = 1, kInline = 2, kFenced = 4, kSolicited = 8, kDatagram = 16 };

  Operation operation;
  std::uint8_t flags;
  std::uint16_t count;  // of segments, or of inline bytes
  std::uint32_t immediate;
  std::uint64_t id;
  std::uint64_t remote_address;
  Key remote_key;  // the Q_Key of a datagram
  std::uint32_t index;
};

struct AtomicOperands {
  std::uint64_t compare_or_add;
  std::uint64_t swap;
};

struct ReceiveHeader {
  std::uint64_t id;
  std::uint64_t segments;
};

struct CompletionLayout {
  enum Flag : std::uint8_t { kImmediate = 1, kInvalidated = 2, kSolicited = 4 };

  std::uint64_t id;
  QpNumber qp;
  QpNumber source_qp;
  std::uint32_t length_B;
  std::uint32_t index;
  std::uint32_t immediate_or_key;
  Status status;
  Operation operation;
  std::uint16_t flags;
};

struct EventLayout {
  std::uint64_t address;
  std::uint32_t source;
  std::uint32_t kind;
};

static_assert(sizeof(SendHeader) == 32 && sizeof(Segment) == 16 && sizeof(ReceiveHeader) == 16);

constexpr unsigned flag_if(bool condition, unsigned flag) { return condition ? flag : 0; }

void store_segments(const Segments& segments, Bytes bytes) {
  for (std::size_t i = 0; i < segments.size(); ++i) {
    store(segments[i], bytes.subspan(i * sizeof(Segment)));
  }
}

/// Takes no more than `bytes` holds, whatever the descriptor claims.
Segments load_segments(std::size_t count, ConstBytes bytes) {
  Segments segments;
  for (std::size_t i = 0; i < std::min(count, bytes.size() / sizeof(Segment)); ++i) {
    segments.push_back(load<Segment>(bytes.subspan(i * sizeof(Segment))));
  }
  return segments;
}

}  // namespace

std::uint32_t send_blocks(std::uint32_t segments, std::uint32_t inline_B, bool is_atomic) {
  const std::size_t length_B =
      sizeof(SendHeader) + (is_atomic ? sizeof(AtomicOperands) : 0) + (segments * sizeof(Segment)) + inline_B;
  return sim::divide_up(static_cast<std::uint32_t>(length_B), kSendBlock_B);
}

std::uint32_t send_blocks(ConstBytes first_block) {
  const auto header = load<SendHeader>(first_block);
  const bool is_inline = (header.flags & SendHeader::kInline) != 0;
  return std::min(kMostSendBlocks,
                  send_blocks(is_inline ? 0 : header.count, is_inline ? header.count : 0, is_atomic(header.operation)));
}

std::uint32_t encode_send(const SendRequest& request, std::uint32_t index, ConstBytes inline_data,
                          SendDescriptor& descriptor) {
  const bool is_datagram = request.datagram.qp != QpNumber{};
  const unsigned flags =
      flag_if(request.signalled, SendHeader::kSignalled) | flag_if(request.is_inline, SendHeader::kInline) |
      flag_if(request.fenced, SendHeader::kFenced) | flag_if(request.solicited, SendHeader::kSolicited) |
      flag_if(is_datagram, SendHeader::kDatagram);
  const std::uint64_t datagram_target =
      std::uint64_t{static_cast<std::uint32_t>(request.datagram.path)} << 32U | number(request.datagram.qp);
  store(SendHeader{request.operation, static_cast<std::uint8_t>(flags),
                   static_cast<std::uint16_t>(request.is_inline ? inline_data.size() : request.segments.size()),
                   request.immediate, request.id, is_datagram ? datagram_target : request.remote_address.value,
                   is_datagram ? Key{request.datagram.queue_key} : request.remote_key, index},
        descriptor);
  Bytes rest = std::span(descriptor).subspan(sizeof(SendHeader));
  if (is_atomic(request.operation)) {
    store(AtomicOperands{request.compare_or_add, request.swap}, rest);
    rest = rest.subspan(sizeof(AtomicOperands));
  }
  if (request.is_inline) {
    std::ranges::copy(inline_data, rest.begin());
  } else {
    store_segments(request.segments, rest);
  }
  return send_blocks(descriptor);
}

SendWork decode_send(ConstBytes descriptor, sim::BufferPool& buffers) {
  const auto header = load<SendHeader>(descriptor);
  SendWork work;
  SendRequest& request = work.request;
  work.index = header.index;
  request.id = header.id;
  request.operation = header.operation;
  request.signalled = (header.flags & SendHeader::kSignalled) != 0;
  request.is_inline = (header.flags & SendHeader::kInline) != 0;
  request.fenced = (header.flags & SendHeader::kFenced) != 0;
  request.solicited = (header.flags & SendHeader::kSolicited) != 0;
  request.immediate = header.immediate;
  if ((header.flags & SendHeader::kDatagram) != 0) {
    request.datagram = {AddressHandle{static_cast<std::uint32_t>(header.remote_address >> 32U)},
                        QpNumber{static_cast<std::uint32_t>(header.remote_address)}, number(header.remote_key)};
  } else {
    request.remote_address = {header.remote_address};
    request.remote_key = header.remote_key;
  }
  ConstBytes rest = descriptor.subspan(sizeof(SendHeader));
  if (is_atomic(request.operation)) {
    const auto operands = load<AtomicOperands>(rest);
    request.compare_or_add = operands.compare_or_add;
    request.swap = operands.swap;
    rest = rest.subspan(sizeof(AtomicOperands));
  }
  if (request.is_inline && !fetches(request.operation)) {
    work.length_B = std::min<std::size_t>(header.count, rest.size());
    work.inline_data = buffers.take(work.length_B);
    std::ranges::copy(rest.first(work.length_B), work.inline_data->bytes().begin());
  } else {
    request.segments = load_segments(header.count, rest);
    work.length_B = total_length(request.segments);
  }
  return work;
}

std::uint32_t receive_stride(std::uint32_t segments) {
  return std::bit_ceil(static_cast<std::uint32_t>(sizeof(ReceiveHeader) + (segments * sizeof(Segment))));
}

void encode_receive(const ReceiveRequest& request, Bytes descriptor) {
  store(ReceiveHeader{request.id, request.segments.size()}, descriptor);
  store_segments(request.segments, descriptor.subspan(sizeof(ReceiveHeader)));
}

ReceiveRequest decode_receive(ConstBytes descriptor) {
  const auto header = load<ReceiveHeader>(descriptor);
  return {header.id, load_segments(header.segments, descriptor.subspan(sizeof(ReceiveHeader)))};
}

QueueEntry encode(const Completion& completion) {
  const unsigned flags = flag_if(completion.immediate.has_value(), CompletionLayout::kImmediate) |
                         flag_if(completion.invalidated_key.has_value(), CompletionLayout::kInvalidated) |
                         flag_if(completion.solicited, CompletionLayout::kSolicited);
  QueueEntry entry{};
  store(CompletionLayout{completion.id, completion.qp, completion.source_qp, completion.length_B, completion.index,
                         completion.immediate.value_or(number(completion.invalidated_key.value_or(Key{}))),
                         completion.status, completion.operation, static_cast<std::uint16_t>(flags)},
        entry);
  return entry;
}

Completion decode_completion(const QueueEntry& entry) {
  const auto layout = load<CompletionLayout>(entry);
  Completion completion{layout.id, layout.qp, layout.status, layout.operation, layout.length_B, layout.index};
  if ((layout.flags & CompletionLayout::kImmediate) != 0) {
    completion.immediate = layout.immediate_or_key;
  }
  if ((layout.flags & CompletionLayout::kInvalidated) != 0) {
    completion.invalidated_key = Key{layout.immediate_or_key};
  }
  completion.source_qp = layout.source_qp;
  completion.solicited = (layout.flags & CompletionLayout::kSolicited) != 0;
  return completion;
}

QueueEntry encode(const Event& event) {
  QueueEntry entry{};
  store(EventLayout{event.address.value, event.source, static_cast<std::uint32_t>(event.kind)}, entry);
  return entry;
}

Event decode_event(const QueueEntry& entry) {
  const auto layout = load<EventLayout>(entry);
  return {static_cast<EventKind>(layout.kind), layout.source, {layout.address}};
}

}  // namespace nicsim::proto
