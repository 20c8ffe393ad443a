// C = A B by libxsmm's kernel for a fixed sparse A, on blocks of 32 columns.
//
// The benchmark defines M, K, N, the array A, PANELS (each block of B and C is contiguous) and
// STREAMING (stores bypass the caches).
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define BLOCK 32

unsigned long long libxsmm_timer_tick(void);
void* libxsmm_dfsspmdm_create(int m, int n, int k, int lda, int ldb, int ldc, double alpha,
                              double beta, const double* a, int streaming,
                              unsigned long long (*timer)(void));
void libxsmm_dfsspmdm_execute(const void* kernel, const double* b, double* c);

// See scripts/benchmark.
long __isoc23_strtol(const char* text, char** end, int base) { return strtol(text, end, base); }
int __isoc23_sscanf(const char* text, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int count = vsscanf(text, format, arguments);
    va_end(arguments);
    return count;
}

void peer(const double* b, double* c) {
    static void* kernel;
    const int pitch = PANELS ? BLOCK : N;
    if (!kernel) {
        kernel = libxsmm_dfsspmdm_create(M, BLOCK, K, K, pitch, pitch, 1, 0, A, STREAMING,
                                         libxsmm_timer_tick);
    }
#pragma omp parallel for
    for (long first = 0; first < N; first += BLOCK) {
        libxsmm_dfsspmdm_execute(kernel, b + first * (PANELS ? K : 1),
                                 c + first * (PANELS ? M : 1));
    }
}
