// y = W x at the speed of memory. The input is x in f32 and then W in bf16, N rows of K.
#include <immintrin.h>

#ifdef __AVX512F__
enum { kLanes = 16 };
#else
enum { kLanes = 8 };
#endif
typedef float Floats __attribute__((vector_size(4 * kLanes), aligned(4)));
typedef unsigned Words __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));

void peer(const float* x, float* y) {
    // A word of W holds two neighbours, so x is split into its even and its odd elements.
    static float even[K / 2], odd[K / 2];
    for (int k = 0; k < K / 2; k++) {
        even[k] = x[2 * k], odd[k] = x[2 * k + 1];
    }
#pragma omp parallel for
    for (long first = 0; first < N; first += 4) {
        Floats sums[4][2] = {0};
        for (int k = 0; k < K / 2; k += kLanes) {
            for (int row = 0; row < 4; row++) {
                const float* at = x + K + (first + row) * (K / 2) + k;
                __builtin_prefetch(at + 4 * (K / 2), 0, 2);
                const Words w = *(const Words*)at;
                sums[row][0] += (Floats)(w << 16) * *(const Floats*)(even + k);
                sums[row][1] += (Floats)(w & 0xFFFF0000) * *(const Floats*)(odd + k);
            }
        }
        for (int row = 0; row < 4; row++) {
            y[first + row] = 0;
            for (int lane = 0; lane < kLanes; lane++) {
                y[first + row] += sums[row][0][lane] + sums[row][1][lane];
            }
        }
    }
}
