#include "report/calibration/fit.h"

#include <cminpack.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <numeric>
#include <span>

namespace nicsim::calibration {
namespace {

using Vector = std::vector<double>;

double dot(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

/// How each residual changes when a knob moves by its step.
Vector slope_of(std::vector<Knob> knobs, std::size_t index, const Residuals& residuals) {
  const Vector before = residuals(knobs);
  Knob& knob = knobs[index];
  const double direction = knob.value + knob.step() <= knob.most ? 1 : -1;
  knob.value += direction * knob.step();
  Vector slope = residuals(knobs);
  std::ranges::transform(slope, before, slope.begin(),
                         [&](double after, double was) { return direction * (after - was); });
  return slope;
}

/// MINPACK's unknowns count each knob's first step from where it began. Below the points' residuals
/// comes one for each knob, which pulls it gently back.
struct Problem {
  static constexpr double kPull = 2e-4;

  const std::vector<Knob>& start;
  const Residuals& residuals;
  std::exception_ptr failure{};

  [[nodiscard]] std::vector<Knob> knobs_at(const double* x) const {
    std::vector<Knob> knobs = start;
    for (std::size_t i = 0; i < knobs.size(); ++i) {
      knobs[i].value = std::clamp(start[i].value + (x[i] * start[i].step()), start[i].least, start[i].most);
    }
    return knobs;
  }

  void evaluate(const double* x, std::span<double> into) const {
    const auto pulls = std::ranges::copy(residuals(knobs_at(x)), into.begin()).out;
    std::transform(x, x + start.size(), pulls, [](double steps) { return kPull * steps; });
  }

  void differentiate(const double* x, std::span<double> columns, std::size_t rows) const {
    const std::vector<Knob> knobs = knobs_at(x);
    std::ranges::fill(columns, 0);
    for (std::size_t i = 0; i < knobs.size(); ++i) {
      const std::span column = columns.subspan(i * rows, rows);
      std::ranges::transform(slope_of(knobs, i, residuals), column.begin(),
                             [&](double change) { return change * start[i].step() / knobs[i].step(); });
      column[rows - knobs.size() + i] = kPull;
    }
  }

  // No exception may pass through MINPACK, which is C.
  static int call(void* self, int rows, int unknowns, const double* x, double* values, double* jacobian, int /*stride*/,
                  int task) try {
    const auto count = static_cast<std::size_t>(rows);
    if (task == 1) {
      static_cast<Problem*>(self)->evaluate(x, {values, count});
    } else {
      static_cast<Problem*>(self)->differentiate(x, {jacobian, count * static_cast<std::size_t>(unknowns)}, count);
    }
    return 0;
  } catch (...) {
    static_cast<Problem*>(self)->failure = std::current_exception();
    return -1;
  }
};

/// What is left of `slope` once the best mix of `others` has been taken from it.
Vector unexplained(Vector slope, std::vector<Vector> others) {
  for (std::size_t i = 0; i < others.size(); ++i) {
    const Vector& basis = others[i];
    const double length = dot(basis, basis);
    const auto remove_from = [&](Vector& vector) {
      const double share = length > 1e-7 ? dot(vector, basis) / length : 0;
      std::ranges::transform(vector, basis, vector.begin(),
                             [&](double value, double along) { return value - (share * along); });
    };
    remove_from(slope);
    std::for_each(others.begin() + static_cast<std::ptrdiff_t>(i) + 1, others.end(), remove_from);
  }
  return slope;
}

}  // namespace

std::string Knob::text() const {
  const double grain = std::pow(10, std::max(0.0, std::floor(std::log10(std::max(value, 1.0))) - 2));
  return sim::format_quantity(static_cast<std::uint64_t>(std::clamp(std::round(value / grain) * grain, least, most)),
                              dimension);
}

double Knob::step() const {
  constexpr double kLeastTime_fs = 100e6;
  return std::min((most - least) / 2, std::max(value / 5, dimension == sim::Dimension::time ? kLeastTime_fs : 1));
}

double root_mean_square(const Vector& residuals) {
  return std::sqrt(dot(residuals, residuals) / static_cast<double>(residuals.size()));
}

Fit fit(const std::vector<Knob>& start, const Residuals& residuals) {
  constexpr int kMostEvaluations = 10;
  constexpr double kTolerance = 0.02;
  Problem problem{start, residuals};
  const std::size_t unknowns = start.size();
  const std::size_t rows = residuals(start).size() + unknowns;
  Vector x(unknowns), values(rows), jacobian(rows * unknowns), scales(unknowns, 1), work(rows + (4 * unknowns));
  std::vector<int> pivots(unknowns);
  int evaluations = 0;
  int jacobians = 0;
  lmder(Problem::call, &problem, static_cast<int>(rows), static_cast<int>(unknowns), x.data(), values.data(),
        jacobian.data(), static_cast<int>(rows), kTolerance, 1e-3, 0, kMostEvaluations, scales.data(), 2, 100, 0,
        &evaluations, &jacobians, pivots.data(), work.data(), &work[unknowns], &work[2 * unknowns], &work[3 * unknowns],
        &work[4 * unknowns]);
  if (problem.failure) {
    std::rethrow_exception(problem.failure);
  }
  const std::vector<Knob> knobs = problem.knobs_at(x.data());
  return {knobs, root_mean_square(residuals(knobs))};
}

Blindness find_blindness(const std::vector<Knob>& knobs, const Residuals& residuals) {
  constexpr double kLeastEffect = 0.005;
  constexpr double kLeastOwnShare = 0.2;
  Blindness blindness;
  std::vector<std::string> keys;
  std::vector<Vector> slopes;
  for (std::size_t i = 0; i < knobs.size(); ++i) {
    Vector slope = slope_of(knobs, i, residuals);
    const bool is_seen = std::ranges::any_of(slope, [](double change) { return std::abs(change) >= kLeastEffect; });
    (is_seen ? keys : blindness.unseen).push_back(knobs[i].key);
    if (is_seen) {
      slopes.push_back(std::move(slope));
    }
  }
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    std::vector<Vector> others = slopes;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
    if (root_mean_square(unexplained(slopes[i], others)) < kLeastOwnShare * root_mean_square(slopes[i])) {
      blindness.confounded.push_back(keys[i]);
    }
  }
  return blindness;
}

}  // namespace nicsim::calibration
