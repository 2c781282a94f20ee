#pragma once

#include <string>
#include <vector>

#include "models/firmware/bus_master.h"
#include "models/firmware/gdb_link.h"
#include "models/firmware/local_memory.h"
#include "proto/riscv/hart.h"

namespace nicsim::firmware {

/// Lets GDB stop the processor. It then waits inside the processor's own process, so the whole platform stands
/// still, and no timestamp shows that it did.
class GdbServer {
 public:
  GdbServer(const sim::Scope& scope, std::uint16_t port, riscv::Hart& hart, LocalMemory& memory, BusMaster& bus)
      : scope_(scope), link_(port), hart_(hart), memory_(memory), bus_(bus) {}

  /// Serves the debugger if it wants a stop before the instruction at the pc. The first call waits for it to connect.
  void before_instruction();
  /// The processor has slept, so more real time may have passed than its instructions tell.
  void on_wake() { instructions_until_poll_ = 0; }
  /// Shows the debugger why the run is about to fail.
  void stop_for(const std::string& failure);
  /// Stops for the debugger at an ebreak instruction. Returns false if GDB has left.
  bool stop_at_ebreak();
  void on_end(bool has_succeeded) {
    link_.send(has_succeeded ? "W00" : "W01");
    link_.await_acknowledgement();
  }

 private:
  enum class Kind : std::uint8_t { software, hardware, write, read, access };

  struct Point {
    Kind kind{};
    std::uint32_t address = 0;
    std::uint32_t length_B = 0;

    friend bool operator==(const Point&, const Point&) = default;
  };

  [[nodiscard]] std::string watchpoint_hit();
  void stop(std::string reason) {
    link_.send(stop_reason_ = std::move(reason));
    serve();
  }
  void serve();
  std::string answer(std::string_view packet);
  std::string query(std::string_view packet);
  std::string set_point(bool is_wanted, std::uint32_t kind, std::string_view arguments);
  std::string read_register(std::uint32_t number) const;
  std::string write_register(std::uint32_t number, std::string_view hex);
  std::string read_memory(std::uint32_t address, std::uint32_t length_B);
  std::string write_memory(std::uint32_t address, std::string_view hex);

  sim::Scope scope_;
  GdbLink link_;
  riscv::Hart& hart_;
  LocalMemory& memory_;
  BusMaster& bus_;
  std::vector<Point> points_;
  std::string stop_reason_ = "S05";
  bool has_begun_ = false;
  bool is_stepping_ = false;
  unsigned instructions_until_poll_ = 0;
};

}  // namespace nicsim::firmware
