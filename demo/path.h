#pragma once

#include <cmath>
#include <vector>

namespace rasterfeed::demo {

struct Vec {
  double x = 0, y = 0;
};

inline Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y}; }
inline Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y}; }
inline Vec operator*(Vec a, double k) { return {a.x * k, a.y * k}; }
inline double dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y; }
inline double norm(Vec a) { return std::sqrt(dot(a, a)); }
inline Vec unit(Vec a) { return a * (1 / norm(a)); }
inline Vec right_of(Vec heading) { return {heading.y, -heading.x}; }

struct Pose {
  Vec position;
  Vec heading;  ///< Of length 1.

  Vec beside(double to_the_right) const { return position + right_of(heading) * to_the_right; }
};

/// A polyline of two or more points, addressed by the distance along it. Beyond its ends it runs straight on.
class Path {
 public:
  explicit Path(std::vector<Vec> points);

  /// A smooth curve that is close to a circular arc where one fits.
  static Path bend(const Pose& from, const Pose& to);

  const std::vector<Vec>& points() const { return points_; }
  double length() const { return distances_.back(); }
  Vec point(double distance) const;
  Pose pose(double distance) const;

  /// The stretch between two distances, moved sideways.
  Path part(double from, double to, double to_the_right = 0) const;
  Path shifted(double to_the_right) const { return part(0, length(), to_the_right); }
  Path reversed() const { return Path({points_.rbegin(), points_.rend()}); }
  bool passes_within(double distance, const Path& other) const;

 private:
  std::vector<Vec> points_;
  std::vector<double> distances_;
};

}  // namespace rasterfeed::demo
