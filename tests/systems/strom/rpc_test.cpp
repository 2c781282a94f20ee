#include <fmt/format.h>

#include "models/slot/kernel.h"
#include "software/driver/kernel_driver.h"
#include "systems/strom/software/rpc_client.h"
#include "tests/support/pair.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

// Programs that call kernels through the verbs.

namespace nicsim::test {
namespace {

namespace rpc = proto::strom;
using strom::RpcClient;

Pair rpc_pair(const std::string& kernels) {
  return {.settings = {"nic.kernels=" + kernels},
          .init = RpcClient::qp_init(nullptr),
          .adjust = [](verbs::QpAttributes& attributes) { attributes.min_rnr_timer = 1; },
          .platform_name = "strom"};
}

RpcClient::Return call_and_wait(RpcClient& client, const RpcClient::Call& call) {
  client.post(call);
  return client.wait();
}

slot::Status status_in(const RpcClient::Return& found) { return static_cast<slot::Status>(found.status); }

void put_words(const End& end, std::uint64_t offset_B, const std::vector<std::uint64_t>& words) {
  end.buffer.write(offset_B, {reinterpret_cast<const std::uint8_t*>(words.data()), 8 * words.size()});
}

std::vector<std::uint64_t> words_in(const End& end, std::uint64_t offset_B, std::size_t count) {
  std::vector<std::uint64_t> words(count);
  end.buffer.read(offset_B, {reinterpret_cast<std::uint8_t*>(words.data()), 8 * count});
  return words;
}

TEST_CASE("The traversal follows its comparison, mask and pointers, with its caller's rights") {
  const report::Results results =
      rpc_pair("traverse")
          .run(
              [](End& end) {
                RpcClient client(end.host, end.qp);
                // Two elements, each with two keys and their values' pointers, and then the next element.
                const std::uint64_t base = end.peer->region.address.value;
                put_words(*end.peer, 0, {50, base + 256, 60, base + 264, base + 64});
                put_words(*end.peer, 64, {40, base + 272, 70, base + 280, 0});
                put_words(*end.peer, 256, {500, 600, 400, 700});
                const rpc::TraverseArguments usual{base,
                                                   number(end.peer->region.key),
                                                   0,
                                                   0b10001,
                                                   {},
                                                   2,
                                                   1,
                                                   8,
                                                   1,
                                                   0,
                                                   8,
                                                   end.region.address.value,
                                                   number(end.region.key)};
                using Found = std::tuple<slot::Status, std::uint64_t, std::uint64_t>;
                const auto search = [&](rpc::Comparison comparison, std::uint64_t wanted, const auto& change) {
                  rpc::TraverseArguments arguments = usual;
                  arguments.comparison = comparison;
                  arguments.wanted = wanted;
                  change(arguments);
                  put_words(end, 0, {0});
                  const RpcClient::Return found = call_and_wait(client, {0, rpc::words_of(arguments)});
                  return Found{status_in(found), found.value, words_in(end, 0, 1)[0]};
                };
                const auto as_is = [](auto& /*arguments*/) {};
                using enum rpc::Comparison;
                using enum slot::Status;
                CHECK(search(equal, 70, as_is) == Found{ok, 2, 700});
                CHECK(search(less, 50, as_is) == Found{ok, 2, 400});
                CHECK(search(greater, 50, as_is) == Found{ok, 1, 600});
                CHECK(search(unequal, 60, as_is) == Found{ok, 1, 500});
                CHECK(search(equal, 71, as_is) == Found{ok, 0, 0});
                CHECK(search(equal, 70, [](auto& its) { its.key_mask = 1; }) == Found{ok, 0, 0});
                CHECK(search(equal, 70, [](auto& its) { its.has_next = 0; }) == Found{ok, 0, 0});
                CHECK(search(equal, 70, [](auto& its) { its.is_value_relative = 0; }) == Found{ok, 2, 400});
                CHECK(search(equal, 70, [](auto& its) { its.next_position = 15; }) == Found{bad_call, 0, 0});
                CHECK(search(equal, 70, [](auto& its) { its.value_B = End::kBuffer_B; }) == Found{out_of_reach, 2, 0});
                CHECK(search(equal, 70, [](auto& its) { its.region_key = 0; }) == Found{out_of_reach, 0, 0});
                end.host.synchronise();
                end.host.synchronise();
                for (const std::uint64_t key : words_in(*end.peer, 1024, 2)) {
                  CHECK(search(equal, 70, [&](auto& its) { its.region_key = key; }) == Found{out_of_reach, 0, 0});
                }
              },
              [](End& end) {
                end.host.synchronise();
                // One may not be read from afar, and the other is of another domain.
                verbs::Device& device = end.host.device;
                put_words(
                    end, 1024,
                    {number(device.register_memory(end.buffer, verbs::Access::kLocalWrite).key),
                     number(device.register_memory(end.buffer, verbs::Access::kAll, proto::ProtectionDomain{1}).key)});
                end.host.synchronise();
              });
  CHECK(results.error.empty());
}

TEST_CASE("Filter, aggregate and shuffle give what can be worked out by hand, and report their errors") {
  const report::Results results = rpc_pair("filter,aggregate,shuffle").run([](End& end) {
    RpcClient client(end.host, end.qp);
    put_words(end, 0, {5, 9, 2, 7, 5, 12, 4, 3, 8, 6});
    const auto stream = [&](unsigned slot, const auto& arguments, std::uint32_t input_B = 80,
                            std::uint32_t room_B = 80) {
      return call_and_wait(client, {slot, rpc::words_of(arguments), end.region.segment(0, input_B),
                                    end.peer->region.segment(0, room_B)});
    };
    using enum rpc::Aggregation;
    using Words = std::vector<std::uint64_t>;
    CHECK(stream(0, rpc::FilterArguments{6, rpc::Comparison::greater}).output_B == 32);
    CHECK(words_in(*end.peer, 0, 4) == Words{9, 7, 12, 8});
    CHECK(stream(0, rpc::FilterArguments{5, rpc::Comparison::equal}).value == 2);
    CHECK(status_in(stream(0, rpc::FilterArguments{5, rpc::Comparison::unequal}, 80, 56)) == slot::Status::no_room);
    CHECK(status_in(stream(0, rpc::FilterArguments{}, 79)) == slot::Status::bad_call);
    CHECK(status_in(stream(0, rpc::FilterArguments{5}, 80, End::kBuffer_B + 1)) == slot::Status::out_of_reach);
    for (const auto& [aggregation, value] : {std::pair{sum, 61U}, {minimum, 2U}, {maximum, 12U}, {count, 10U}}) {
      const RpcClient::Return found = stream(1, rpc::AggregateArguments{1, aggregation});
      CHECK((found.value == value && found.output_B == 0));
    }
    CHECK(stream(1, rpc::AggregateArguments{0, count}, 0).value == 0);

    const rpc::ShuffleArguments by_bit_1{end.peer->region.address.value + 128, number(end.peer->region.key), 48, 1, 1};
    CHECK(stream(2, by_bit_1).value == 10);
    CHECK(words_in(*end.peer, 0, 2) == Words{6, 4});
    CHECK(words_in(*end.peer, 128, 10) == Words{5, 9, 5, 12, 4, 8, 2, 7, 3, 6});
    const auto status_with = [&](std::uint64_t rpc::ShuffleArguments::* field, std::uint64_t value) {
      rpc::ShuffleArguments changed = by_bit_1;
      changed.*field = value;
      return status_in(stream(2, changed));
    };
    CHECK(status_with(&rpc::ShuffleArguments::partition_B, 40) == slot::Status::no_room);
    CHECK(status_with(&rpc::ShuffleArguments::flags, rpc::kContinues) == slot::Status::bad_call);
    CHECK(status_with(&rpc::ShuffleArguments::qp, number(end.peer->qp.number())) == slot::Status::bad_call);
    CHECK(status_with(&rpc::ShuffleArguments::first_partition, 64) == slot::Status::out_of_reach);
    CHECK(status_with(&rpc::ShuffleArguments::shift, 0) == slot::Status::ok);
  });
  CHECK(results.error.empty());
}

TEST_CASE("A request that no kernel can take gets a NAK, and a NIC with no slots knows no RPC") {
  const auto outcome_of = [](const char* setting, verbs::Operation operation, unsigned slot, std::uint32_t length_B) {
    return in_child([&] {
      std::string status;
      Pair{.settings = {"nic.strom.enabled=true", setting}}.run([&](End& end) {
        verbs::SendRequest request = end.request(operation, length_B);
        request.remote_address = {slot};
        status = describe(end.perform(request).status);
      });
      return status;
    });
  };
  using enum verbs::Operation;
  CHECK_CONTAINS(outcome_of("nic.kernels=copy", rpc_parameters, 0, 96), "SUCCESS");
  CHECK_CONTAINS(outcome_of("nic.kernels=copy", rpc_parameters, 1, 96), "REM_INV_REQ_ERR");
  CHECK_CONTAINS(outcome_of("nic.kernels=copy", rpc_parameters, 0, 95), "REM_INV_REQ_ERR");
  CHECK_CONTAINS(outcome_of("nic.kernels=copy", rpc_parameters, 0, 4097), "LOC_LEN_ERR");
  CHECK_CONTAINS(outcome_of("nic.kernels=copy", rpc_write, 0, 64), "REM_INV_REQ_ERR");
  CHECK_CONTAINS(outcome_of("nic.kernels=none", rpc_parameters, 0, 96), "RETRY_EXC_ERR");
}

TEST_CASE("Two QPs and the host share a stream kernel on both NICs, with a small send buffer") {
  constexpr std::uint32_t kPart_B = 10'000;
  Pair pair = rpc_pair("copy");
  pair.settings.emplace_back("nic.strom.send_buffer=8KiB");
  const auto role = [](End& end) {
    // Each node calls by two QPs of its own.
    std::vector<RpcClient> clients;
    for (const unsigned caller : {0U, 0U, 1U, 1U}) {
      verbs::QueuePair& qp = end.connect_another(RpcClient::qp_init(&end.host.device.create_cq(64)));
      if (caller == end.host.node) {
        clients.emplace_back(end.host, qp);
      }
    }
    software::KernelDriver driver(end.host.device.driver(), 0);
    const auto part = [](const End& its, std::uint64_t index) { return its.region.segment(index * kPart_B, kPart_B); };
    for (unsigned round = 0; round < 5; ++round) {
      end.buffer.clear(3UL * kPart_B, 3UL * kPart_B);
      end.host.synchronise();
      clients[0].post({0, {}, part(end, 0), part(*end.peer, 3)});
      clients[1].post({0, {}, part(end, 1), part(*end.peer, 4)});
      end.host.cpu.sleep(round * std::chrono::microseconds(1));
      driver.post({{},
                   software::KernelDriver::memory_of(part(end, 2)),
                   software::KernelDriver::memory_of(part(*end.peer, 5)),
                   number(end.qp.number())});
      for (const RpcClient::Return& found : {clients[0].wait(), clients[1].wait(), driver.wait()}) {
        CHECK((status_in(found) == slot::Status::ok && found.output_B == kPart_B));
      }
      end.host.synchronise();
      CHECK(end.bytes(3UL * kPart_B, 3UL * kPart_B) == End::pattern(1 - end.host.node, 0, 3UL * kPart_B));
    }
  };
  const report::Results results = pair.run(role, role);
  CHECK(results.error.empty());
  CHECK(results.counters.at("node1.nic.slot0.calls") == 15);
  CHECK(results.counters.at("node1.nic.slot0.rpc.busy_naks") > 0);
}

TEST_CASE("Slots whose WRITEs are stuck behind each other's refused RPCs end the run", "[slow]") {
  Pair pair = rpc_pair("copy");
  pair.settings.emplace_back("nic.strom.send_buffer=8KiB");
  pair.adjust = [](verbs::QpAttributes& attributes) { attributes.min_rnr_timer = 20; };
  const auto role = [](End& end) {
    RpcClient client(end.host, end.qp);
    software::KernelDriver driver(end.host.device.driver(), 0);
    const proto::Segment local = end.region.segment(0, 30000);
    const proto::Segment remote = end.peer->region.segment(30000, 30000);
    end.host.synchronise();
    driver.post({{},
                 software::KernelDriver::memory_of(local),
                 software::KernelDriver::memory_of(remote),
                 number(end.qp.number())});
    call_and_wait(client, {0, {}, local, remote});
  };
  const report::Results results = pair.run(role, role);
  CHECK_CONTAINS(results.error, "refused again and again");
  CHECK_CONTAINS(fmt::to_string(fmt::join(results.waits, "\n")), "nic.strom.send_buffer is full");
}

TEST_CASE("A kernel that answers an RPC write by sending gets its ACKs, however far it falls behind", "[slow]") {
  write_file("echo.cpp", R"(#include "models/slot/kernel.h"
      using namespace nicsim::slot;
      struct Echo : Kernel {
        Traits traits() const override { return {1, 8, true}; }
        bool step(Ports& ports) override {
          if (!is_open && ports.calls.ready() && ports.sends.ready()) {
            const auto [qp, words] = ports.calls.read();
            ports.sends.write({*qp, {words[0]}, std::uint32_t(words[1]), nicsim::proto::Key(words[2])});
            is_open = true;
          }
          if (is_open && ports.input.ready() && ports.send_data.ready() && ports.output.ready()) {
            const Beat beat = ports.input.read();
            ports.send_data.write(beat);
            is_open = !beat.is_last;
            if (beat.is_last) { ports.output.write({.is_last = true}); ports.returns.write({}); }
          }
          return false;
        }
        bool is_open = false;
      };
      NICSIM_KERNEL(Echo))");
  REQUIRE(shell("nicsim-kernel -o echo.so echo.cpp -O0").status == 0);
  const auto outcome_with = [](const std::string& recovery, std::uint32_t size_B, const char* loss) {
    return in_child([&] {
      Pair pair = rpc_pair(scratch() / "echo.so");
      pair.settings.insert(pair.settings.end(), {"nic.strom.send_buffer=8KiB", "nic.recovery=" + recovery});
      pair.options.faults = {fmt::format("drop:rate={}", loss)};
      pair.options.pcap_path = scratch() / "echo.pcap";
      const std::uint32_t count = std::min(200U, 512 * 1024 / size_B);
      bool has_come_back = false;
      const report::Results results = pair.run([&](End& end) {
        RpcClient client(end.host, end.qp);
        while (client.calls_open() < count) {
          client.post(
              {0, {end.region.address.value + size_B, size_B, number(end.region.key)}, end.region.segment(0, size_B)});
        }
        while (client.calls_open() > 0) {
          client.wait();
        }
        has_come_back = end.bytes(size_B, size_B) == End::pattern(0, 0, size_B);
      });
      return fmt::format("{} {}{}", has_come_back, results.counters.at("node1.nic.slot0.calls") == count,
                         results.error);
    });
  };
  for (const char* recovery : {"go_back_n", "selective_repeat"}) {
    for (const auto& [size_B, loss] : {std::pair{32768U, "0"}, {32768U, "0.01"}, {1000U, "0"}}) {
      INFO(recovery << ' ' << size_B << ' ' << loss);
      CHECK(outcome_with(recovery, size_B, loss) == "true true");
      CHECK(shell("nicsim check echo.pcap").status == 0);
    }
  }
}

TEST_CASE("A QP that ends in the middle of an RPC write frees the kernel") {
  for (const verbs::QpState state : {verbs::QpState::error, verbs::QpState::reset}) {
    CHECK(
        in_child([&] {
          Pair pair = rpc_pair("copy");
          // The message stops there, and waits for its timeout.
          pair.options.faults = {"drop:node=0,opcode=rpc_write_last,attempt=1"};
          std::uint32_t copied_B = 0;
          const report::Results results = pair.run(
              [&](End& end) {
                verbs::QueuePair& other = end.connect_another(RpcClient::qp_init(&end.host.device.create_cq(64)));
                RpcClient(end.host, end.qp)
                    .post({0, {}, end.region.segment(0, 5000), end.peer->region.segment(0, 5000)});
                end.host.synchronise();
                RpcClient client(end.host, other);
                copied_B =
                    call_and_wait(client, {0, {}, end.region.segment(0, 99), end.peer->region.segment(0, 99)}).output_B;
              },
              [&](End& end) {
                end.connect_another({});
                end.host.synchronise();
                end.host.cpu.sleep(std::chrono::microseconds(100));
                sim::ensure(end.qp.modify({.state = state}, 0), "the QP kept its state");
              });
          return fmt::format("{}{} B, {} failed", results.error, copied_B,
                             results.counters.at("node1.nic.slot0.failed_calls"));
        }) == "99 B, 1 failed");
  }
}

TEST_CASE("A call of the host's hears of output that does not reach the peer") {
  const report::Results results = rpc_pair("copy").run([](End& end) {
    software::KernelDriver driver(end.host.device.driver(), 0);
    const auto send = [&](std::uint32_t qp, const proto::Segment& remote) {
      driver.post({{},
                   software::KernelDriver::memory_of(end.region.segment(0, 9000)),
                   software::KernelDriver::memory_of(remote),
                   qp});
      return status_in(driver.wait());
    };
    const std::uint32_t qp = number(end.qp.number());
    CHECK(send(qp + 1, end.peer->region.segment(0, 9000)) == slot::Status::out_of_reach);
    CHECK(send(qp, end.peer->region.segment(0, 8999)) == slot::Status::no_room);
    CHECK(send(qp, end.peer->region.segment(0, 9000)) == slot::Status::ok);
    CHECK(send(qp, end.peer->region.segment(End::kBuffer_B - 8999, 9000)) == slot::Status::out_of_reach);
  });
  CHECK(results.error.empty());
}

TEST_CASE("RPCs work again after a reset in mid-stream") {
  Pair pair = rpc_pair("copy");
  pair.settings.emplace_back("nic.slot.clock=10MHz");
  pair.settings.emplace_back("nic.slot.read_buffer=4KiB");
  const auto role = [](End& end) {
    if (end.host.node == 0) {
      RpcClient(end.host, end.qp).post({0, {}, end.region.segment(0, 60000), end.peer->region.segment(0, 60000)});
    }
    end.host.cpu.sleep(std::chrono::microseconds(40));
    end.host.device.reset();
    end.region = end.host.device.register_memory(end.buffer);
    verbs::QueuePair& qp = end.connect_another(RpcClient::qp_init(&end.host.device.create_cq(64)));
    if (end.host.node == 0) {
      CHECK(end.peer->bytes(59000, 1000) == End::pattern(1, 59000, 1000));
      RpcClient client(end.host, qp);
      CHECK(call_and_wait(client, {0, {}, end.region.segment(0, 60000), end.peer->region.segment(0, 60000)}).status ==
            0);
      CHECK(end.peer->bytes(0, 60000) == End::pattern(0, 0, 60000));
    }
  };
  const report::Results results = pair.run(role, role);
  CHECK(results.error.empty());
  CHECK(results.counters.at("node1.nic.slot0.calls") == 2);
}

TEST_CASE("A Flush is not taken for the RPC write that shares its opcode") {
  const auto parse = [](std::uint32_t stated_B) {
    const proto::Transport transport{.opcode = proto::Opcode::rpc_write_only, .length_B = stated_B};
    const proto::Layout layout = layout_of({}, transport.opcode, 4);
    std::vector<std::uint8_t> frame(layout.frame_B());
    build_headers({}, transport, layout, frame);
    proto::Packet packet;
    return parse_packet(frame, packet);
  };
  CHECK(parse(4) == proto::ParseResult::ok);
  CHECK(parse(0x1234) == proto::ParseResult::unknown_opcode);
}

}  // namespace

}  // namespace nicsim::test
