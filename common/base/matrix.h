#pragma once

#include <array>
#include <cmath>
#include <cstring>
#include <utility>

/// Small matrices with a fixed order of operations: an equivalent formula would round differently from l5kit's.
namespace rasterfeed {

template <std::size_t N>
using Matrix = std::array<std::array<double, N>, N>;

template <std::size_t N>
Matrix<N> product(const Matrix<N>& a, const Matrix<N>& b) {
  Matrix<N> result{};
  for (std::size_t i = 0; i < N; ++i) {
    for (std::size_t j = 0; j < N; ++j) {
      for (std::size_t k = 0; k < N; ++k) result[i][j] += a[i][k] * b[k][j];
    }
  }
  return result;
}

/// Gaussian elimination with row swaps, step for step as NumPy's LAPACK does it. Not finite if `a` is singular.
template <std::size_t N>
Matrix<N> inverse(Matrix<N> a) {
  Matrix<N> result{};
  for (std::size_t i = 0; i < N; ++i) result[i][i] = 1;
  for (std::size_t j = 0; j < N; ++j) {
    std::size_t pivot = j;
    for (std::size_t i = j + 1; i < N; ++i) {
      if (std::abs(a[i][j]) > std::abs(a[pivot][j])) pivot = i;
    }
    std::swap(a[j], a[pivot]);
    std::swap(result[j], result[pivot]);
    for (std::size_t i = j + 1; i < N; ++i) {
      const double factor = a[i][j] * (1 / a[j][j]);
      for (std::size_t k = 0; k < N; ++k) {
        a[i][k] -= factor * a[j][k];
        result[i][k] -= factor * result[j][k];
      }
    }
  }
  for (std::size_t j = N; j-- > 0;) {
    for (double& value : result[j]) value /= a[j][j];
    for (std::size_t i = 0; i < j; ++i) {
      for (std::size_t k = 0; k < N; ++k) result[i][k] -= a[i][j] * result[j][k];
    }
  }
  return result;
}

// These two take nine values, row by row.
inline void write_matrix(const Matrix<3>& matrix, double* values) { std::memcpy(values, matrix.data(), sizeof matrix); }
inline Matrix<3> read_matrix(const double* values) {
  Matrix<3> matrix;
  std::memcpy(matrix.data(), values, sizeof matrix);
  return matrix;
}

/// Coordinate `axis` of the point (x, y) under an affine matrix.
inline double apply(const Matrix<3>& m, int axis, double x, double y) {
  return (m[axis][0] * x + m[axis][1] * y) + m[axis][2];
}

}  // namespace rasterfeed
