// On every shipped platform, each listed parameter changes something or is reported, and never both.

#include <regex>

#include "platforms/builder/shipped.h"
#include "tests/support/effects.h"

namespace nicsim::test {
namespace {

struct Listed {
  std::string key, value;
  /// Other than its own.
  std::vector<std::string> others;
};

std::vector<Listed> listed_on(const std::string& platform) {
  std::vector<Listed> listed;
  std::istringstream table(
      shell(fmt::format("nicsim describe {} | tail -n +4 | sed '/^$/,$d' | awk '{{print $1, $2, $4}}'", platform)).out);
  for (std::string key, value, allowed; table >> key >> value >> allowed;) {
    listed.push_back({key, value, values_to_try(key, allowed)});
    std::erase(listed.back().others, value);
  }
  return listed;
}

bool is_reported(const Listed& parameter, const Outcome& outcome) {
  return outcome.err.find(fmt::format(": {} changes nothing without", parameter.key)) != std::string::npos;
}

/// Tries the loads of parameter_loads.txt on one platform.
class Trials {
 public:
  explicit Trials(std::string platform) : platform_(std::move(platform)) {
    std::istringstream lines(read_file(NICSIM_SOURCE_DIR "/tests/platforms/parameter_loads.txt"));
    for (std::string line; std::getline(lines, line);) {
      if (const std::size_t gap = line.find("  "); !line.starts_with('#') && gap != std::string::npos) {
        loads_.push_back({std::regex(line.substr(0, gap)), line.substr(line.find_first_not_of(' ', gap))});
      }
    }
  }

  /// A value that does not fit the platform's others says nothing, unless none fits.
  bool changes_something_or_is_reported(const Listed& parameter) {
    bool was_refused = false;
    bool was_taken = false;
    for (Load& load : loads_) {
      for (std::size_t i = 0; i < parameter.others.size() && std::regex_search(parameter.key, load.keys); ++i) {
        const Outcome changed =
            behaviour(platform_, load.words, fmt::format("--set {}={}", parameter.key, parameter.others[i]));
        if (changed.status != 2 && (changed.out != usual(load).out || is_reported(parameter, changed))) {
          return true;
        }
        // The design has taken the value, and then lacks something that the load needs.
        if (changed.status == 2 && usual(load).status == 0 && !changed.err.starts_with("nicsim: --set") &&
            parameter.key.ends_with(".enabled")) {
          return true;
        }
        was_taken = was_taken || changed.status != 2;
        was_refused = was_refused || (changed.status == 2 && usual(load).status != 2);
      }
    }
    return was_refused && !was_taken;
  }

  /// Gives all of them another value at once, in the loads that suit any key.
  void check_no_effect(std::vector<Listed> reported) {
    for (Load& load : loads_) {
      if (!std::regex_search("any key", load.keys) || usual(load).status == 2) {
        continue;
      }
      Outcome changed = behaviour(platform_, load.words, as_options(reported));
      while (changed.status == 2 && drop_refused_value(reported, changed.err)) {
        changed = behaviour(platform_, load.words, as_options(reported));
      }
      INFO(platform_ << ' ' << load.words << ": " << (changed.status == 2 ? changed.err : "a reported key acts"));
      CHECK((changed.out == usual(load).out));
    }
  }

 private:
  struct Load {
    std::regex keys;
    std::string words;
    std::optional<Outcome> usual{};
  };

  const Outcome& usual(Load& load) {
    return load.usual ? *load.usual : load.usual.emplace(behaviour(platform_, load.words, ""));
  }

  static std::string as_options(const std::vector<Listed>& parameters) {
    std::string options;
    for (const Listed& parameter : parameters) {
      options += parameter.others.empty() ? "" : fmt::format(" --set {}={}", parameter.key, parameter.others.back());
    }
    return options;
  }

  static bool drop_refused_value(std::vector<Listed>& parameters, const std::string& message) {
    const auto named = std::ranges::find_if(parameters, [&](const Listed& parameter) {
      return !parameter.others.empty() && message.find(parameter.key) != std::string::npos;
    });
    if (named != parameters.end()) {
      named->others.pop_back();
    }
    return named != parameters.end();
  }

  std::string platform_;
  std::vector<Load> loads_;
};

void check_every_parameter(const std::string& platform) {
  const std::vector<Listed> listed = listed_on(platform);
  REQUIRE(listed.size() > 50);
  std::string as_shipped;
  for (const Listed& parameter : listed) {
    as_shipped += fmt::format(" --set {}={}", parameter.key, parameter.value);
  }
  const Outcome all_set =
      shell(fmt::format("nicsim run {0} read_lat -n 1{1} || nicsim run {0} load_lat -n 1{1}", platform, as_shipped));
  REQUIRE(all_set.status == 0);
  build_firmware("int main(void) { nic_write(SYSTEM_CLOCK, 0); return 0; }", "careless");
  shell("nicsim protocol --print > own.table");

  Trials trials(platform);
  std::vector<Listed> reported;
  for (const Listed& parameter : listed) {
    if (is_reported(parameter, all_set)) {
      reported.push_back(parameter);
    } else {
      INFO(platform << ": " << parameter.key);
      CHECK(trials.changes_something_or_is_reported(parameter));
    }
  }
  trials.check_no_effect(reported);
}

// The parts run side by side.
TEMPLATE_TEST_CASE_SIG("Every parameter of every platform changes something or is reported", "[slow]",
                       ((std::size_t Part), Part), 0, 1, 2, 3, 4, 5, 6) {
  constexpr std::size_t kParts = 7;
  for (std::size_t index = Part; index < platforms::shipped_platforms().size(); index += kParts) {
    check_every_parameter(std::string(platforms::shipped_platforms()[index].name));
  }
}

}  // namespace
}  // namespace nicsim::test
