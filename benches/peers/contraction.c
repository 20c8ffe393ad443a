// The contraction of ELEMENTS elements of 8 x 8 x 8 doubles along AXIS. The input is D and then U.
#include <immintrin.h>

#ifdef __AVX512F__
typedef __m512d Part;
#define LOAD _mm512_loadu_pd
#define STREAM _mm512_stream_pd
#else
typedef __m256d Part;
#define LOAD _mm256_loadu_pd
#define STREAM _mm256_stream_pd
#endif
enum { kParts = 64 / sizeof(Part) };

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
            Part sums[kParts] = {0};
            for (int l = 0; l < 8; l++) {
                const double factor = AXIS == 0 ? u[row * 8 + l] : in[point * 8 + l];
                const double* line = AXIS == 0 ? columns[l] : u + row * 8 + (l - point) * step;
                for (int part = 0; part < kParts; part++) {
                    sums[part] += factor * LOAD(line + 4 * part);
                }
            }
            __builtin_prefetch(u + 512 + row * 8);
            for (int part = 0; part < kParts; part++) {
                STREAM(v + element * 512 + row * 8 + 4 * part, sums[part]);
            }
        }
    }
}
