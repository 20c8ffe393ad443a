// The compute API's enumerations, which movers name too.
#pragma once

#include <stdint.h>

namespace km::api {

/// Whether any of these types is `float` or `double`.
template <typename... Types>
constexpr bool kHasFloat = false;
template <typename First, typename... Rest>
constexpr bool kHasFloat<First, Rest...> = kHasFloat<Rest...>;
template <typename... Rest>
constexpr bool kHasFloat<float, Rest...> = true;
template <typename... Rest>
constexpr bool kHasFloat<double, Rest...> = true;

}  // namespace km::api

namespace ckernel {

enum class VectorMode : uint8_t { None = 0, R = 1, C = 2, RC = 4, RC_custom = 6 };
enum class ReduceDim : uint8_t { REDUCE_ROW, REDUCE_COL, REDUCE_SCALAR };
enum class PoolType : uint8_t { SUM, AVG, MAX, MIN };
enum class EltwiseBinaryType : uint8_t { ELWMUL = 0, ELWADD = 2, ELWSUB = 3 };
enum class EltwiseBinaryReuseDestType { NONE, DEST_TO_SRCA, DEST_TO_SRCB };
enum class BroadcastType : uint8_t { NONE, COL, ROW, SCALAR };
enum class DstSync { SyncHalf, SyncFull };
enum class DstRoundingMode : uint8_t { Default, NearestEven };
enum class RoundingMode : uint8_t { None, Trunc, Floor };
enum class DataCopyType : uint8_t { A2D, B2D };
enum class MathFidelity : uint8_t { LoFi = 0, HiFi2 = 2, HiFi3 = 3, HiFi4 = 4 };
enum class PackMode : uint8_t { Default };
enum class ReluType : uint8_t { NO_RELU, ZERO_RELU, MIN_THRESHOLD_RELU, MAX_THRESHOLD_RELU };

/// What the packer does to values. The low bits are a `ReluType`, and the high half a threshold.
struct ReluConfig {
    static constexpr ReluConfig none() { return {0}; }
    static constexpr ReluConfig zero() { return {1}; }
    static constexpr ReluConfig min_threshold(uint32_t threshold) { return {threshold << 16 | 2}; }
    static constexpr ReluConfig max_threshold(uint32_t threshold) { return {threshold << 16 | 3}; }
    static constexpr ReluConfig from_packed(uint32_t packed) { return {packed}; }
    // A threshold is the bits of a bf16.
    template <typename Float>
    static ReluConfig min_threshold(Float) requires km::api::kHasFloat<Float>
    = delete;
    template <typename Float>
    static ReluConfig max_threshold(Float) requires km::api::kHasFloat<Float>
    = delete;

    uint32_t packed;
};

constexpr uint32_t TILE_HEIGHT = 32, TILE_WIDTH = 32, TILE_R_DIM = 32, TILE_C_DIM = 32;
constexpr uint32_t FACE_HEIGHT = 16, FACE_WIDTH = 16, FACE_R_DIM = 16, FACE_C_DIM = 16;

}  // namespace ckernel
