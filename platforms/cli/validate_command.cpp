#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "config/input_file.h"
#include "config/quantity.h"
#include "platforms/cli/commands.h"
#include "platforms/cli/processes.h"
#include "platforms/cli/validation_cases.h"
#include "report/output_file.h"

namespace nicsim::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kGeneratedFrom = "<!-- From here on, nicsim validate --docs writes this page. -->\n";

/// The part of a page that stays, up to and with its marker.
std::string written_part(const std::string& path) {
  std::ostringstream page;
  page << std::ifstream(path).rdbuf();
  const std::size_t marker = page.view().find(kGeneratedFrom);
  sim::refuse_if(marker == std::string::npos, "--docs {}: name a page that has the line {}", path,
                 kGeneratedFrom.substr(0, kGeneratedFrom.size() - 1));
  return page.str().substr(0, marker + kGeneratedFrom.size());
}

void write_docs(const fs::path& path, const std::string& head, const report::Validation& validation) {
  const fs::path folder = path.parent_path() / path.stem();
  const report::ValidationPage page = report::to_page(validation, path.stem());
  fs::create_directories(folder);
  for (const auto& [name, svg] : page.plots) {
    report::write_whole_file(folder / name, svg);
  }
  report::write_whole_file(path, head + '\n' + page.markdown);
}

}  // namespace

int validate_command(const Words& words) {
  Arguments arguments(
      "usage: nicsim validate [options]\n\nRuns the cases that were measured on real hardware, and prints the model's "
      "errors.",
      {});
  bool is_json = false;
  std::string filter;
  std::string docs;
  Words overrides;
  arguments.flag("json", is_json, "Print the rows as JSON, each with its source and its command");
  arguments.text("only", "TEXT", filter, "Run the cases whose names hold this");
  arguments.repeated("set", "KEY=VALUE", overrides, "Change a parameter in every case");
  arguments.text("docs", "PAGE", docs, "Also rewrite the generated part of docs/trust/validation.md, and its plots");
  arguments.parse(words);
  sim::refuse_if(!docs.empty() && (!filter.empty() || !overrides.empty()),
                 "--docs publishes every case as shipped; leave out --only and --set");
  const std::string head = docs.empty() ? "" : written_part(docs);
  platforms::ValidationCases cases(filter);
  const std::vector<report::ValidationRow>& rows = cases.validation.rows;
  sim::refuse_if(rows.empty(), "--only: no case has '{}' in its name; try cx5, pciebench or shuhai", filter);
  std::vector<Words> runs;
  for (report::ValidationRow& row : cases.validation.rows) {
    Words& run = runs.emplace_back(sim::split(row.command, ' '));
    for (const std::string& assignment : overrides) {
      run.insert(run.end(), {"--set", assignment});
    }
    row.command = fmt::to_string(fmt::join(run, " "));
  }
  const std::vector figures = simulate_all(runs, OnFailure::stop, cases.result_rows);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    cases.fill(row, figures[row]);
  }
  if (!docs.empty()) {
    write_docs(docs, head, cases.validation);
  }
  std::cout << (is_json ? report::to_json(cases.validation) : report::to_text(cases.validation));
  return kSucceeded;
}

}  // namespace nicsim::cli
