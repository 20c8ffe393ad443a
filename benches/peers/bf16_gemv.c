// y = W x at the speed of memory. The input is x in f32 and then W in bf16, N rows of K.
#include <immintrin.h>

void peer(const float* x, float* y) {
    // A word of W holds two neighbours, so x is split into its even and its odd elements.
    static float even[K / 2], odd[K / 2];
    for (int k = 0; k < K / 2; k++) {
        even[k] = x[2 * k], odd[k] = x[2 * k + 1];
    }
    const __m256i high = _mm256_set1_epi32(0xFFFF0000);
#pragma omp parallel for
    for (long first = 0; first < N; first += 4) {
        __m256 sums[4][2] = {0};
        for (int k = 0; k < K / 2; k += 8) {
            for (int row = 0; row < 4; row++) {
                const __m256i w = _mm256_loadu_si256((void*)(x + K + (first + row) * (K / 2) + k));
                sums[row][0] += (__m256)_mm256_slli_epi32(w, 16) * _mm256_loadu_ps(even + k);
                sums[row][1] += (__m256)(w & high) * _mm256_loadu_ps(odd + k);
            }
        }
        for (int row = 0; row < 4; row++) {
            const __m256 s = sums[row][0] + sums[row][1];
            y[first + row] = s[0] + s[1] + s[2] + s[3] + s[4] + s[5] + s[6] + s[7];
        }
    }
}
