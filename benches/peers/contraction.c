// The contraction of ELEMENTS elements of 8 x 8 x 8 doubles along AXIS. The input is D and then U.
#include <immintrin.h>

void peer(const double* restrict in, double* restrict v) {
    double columns[8][8];
    for (int at = 0; at < 64; at++) {
        columns[at % 8][at / 8] = in[at];
    }
#pragma omp parallel for
    for (long element = 0; element < ELEMENTS; element++) {
        const double* u = in + 64 + element * 512;
#pragma GCC unroll 8
        for (int row = 0; row < 64; row++) {
            const int step = AXIS == 1 ? 8 : 64, point = row * 8 / step % 8;
            __m256d low = {0}, high = {0};
            for (int l = 0; l < 8; l++) {
                const double factor = AXIS == 0 ? u[row * 8 + l] : in[point * 8 + l];
                const double* line = AXIS == 0 ? columns[l] : u + row * 8 + (l - point) * step;
                low += factor * _mm256_loadu_pd(line), high += factor * _mm256_loadu_pd(line + 4);
            }
            __builtin_prefetch(u + 512 + row * 8);
            _mm256_stream_pd(v + element * 512 + row * 8, low);
            _mm256_stream_pd(v + element * 512 + row * 8 + 4, high);
        }
    }
}
