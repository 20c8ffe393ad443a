// The Helmholtz operator on ELEMENTS elements of LX x LX x LX doubles and, with ITERATE, one whole
// iteration of conjugate gradients. Every size is a constant, and all that can share a pass does.
//
// The input is D, padded to 256 doubles, and then fields: the six of G, and U. With ITERATE, U's
// place has the preconditioner, and then come the weights and the gather-scatter's 32-bit tables:
// where each of the SHARED nodes' copies start, the COPIES themselves, and the FIXED points.
// The output is W. With ITERATE, P, X and R follow, and the last r . z and |r| squared.
#include <stdint.h>

enum { kElement = LX * LX * LX };
#define POINTS ((long)ELEMENTS * kElement)

typedef double Cube[LX][LX][LX];

// Returns u . w.
static inline double apply(const double d[restrict LX][LX], const double t[restrict LX][LX],
                           const double* restrict g, const Cube u, Cube w) {
    Cube r, s, q;
    for (int k = 0; k < LX; k++) {
        for (int j = 0; j < LX; j++) {
#pragma omp simd
            for (int i = 0; i < LX; i++) {
                double a = 0, b = 0, c = 0;
#pragma GCC unroll 16
                for (int l = 0; l < LX; l++) {
                    a += t[l][i] * u[k][j][l];
                    b += d[j][l] * u[k][l][i];
                    c += d[k][l] * u[l][j][i];
                }
                const double* at = g + (k * LX + j) * LX + i;
                r[k][j][i] = at[0] * a + at[3 * POINTS] * b + at[4 * POINTS] * c;
                s[k][j][i] = at[3 * POINTS] * a + at[POINTS] * b + at[5 * POINTS] * c;
                q[k][j][i] = at[4 * POINTS] * a + at[5 * POINTS] * b + at[2 * POINTS] * c;
            }
            for (int field = 0; field < 7; field++) {
                __builtin_prefetch(g + field * POINTS + (k * LX + j) * LX + 512);
            }
        }
    }
    for (int k = 0; k < LX; k++) {
        for (int j = 0; j < LX; j++) {
#pragma omp simd
            for (int i = 0; i < LX; i++) {
                double sum = 0;
#pragma GCC unroll 16
                for (int l = 0; l < LX; l++) {
                    sum += d[l][i] * r[k][j][l] + t[j][l] * s[k][l][i] + t[k][l] * q[l][j][i];
                }
                w[k][j][i] = sum;
            }
        }
    }
    double dot = 0;
#pragma omp simd reduction(+ : dot)
    for (int point = 0; point < (ITERATE ? kElement : 0); point++) {
        dot += ((const double*)u)[point] * ((const double*)w)[point];
    }
    return dot;
}

static double helmholtz(const double* in, const double* u, double* w) {
    double d[LX][LX], t[LX][LX], dot = 0;
    for (int at = 0; at < LX * LX; at++) {
        d[at / LX][at % LX] = t[at % LX][at / LX] = in[at];
    }
#pragma omp parallel for reduction(+ : dot) firstprivate(d, t)
    for (long first = 0; first < POINTS; first += kElement) {
        dot += apply(d, t, in + 256 + first, *(const Cube*)(u + first), *(Cube*)(w + first));
    }
    return dot;
}

static void gather_scatter(const uint32_t* starts, double* restrict w) {
    const uint32_t *copies = starts + SHARED + 1, *fixed = copies + COPIES;
#pragma omp parallel
    {
#pragma omp for nowait
        for (long node = 0; node < SHARED; node++) {
            double sum = 0;
            for (uint32_t copy = starts[node]; copy < starts[node + 1]; copy++) {
                sum += w[copies[copy]];
            }
            for (uint32_t copy = starts[node]; copy < starts[node + 1]; copy++) {
                w[copies[copy]] = sum;
            }
        }
#pragma omp for
        for (long point = 0; point < FIXED; point++) {
            w[fixed[point]] = 0;
        }
    }
}

void peer(const double* restrict in, double* restrict w) {
    const double *jacobi = in + 256 + 6 * POINTS, *weights = jacobi + POINTS;
    if (!ITERATE) {
        helmholtz(in, jacobi, w);
        return;
    }
    double* restrict p = w + POINTS, * restrict x = p + POINTS, * restrict r = x + POINTS;
    double *last = r + POINTS, rz = 0, rr = 0;
    const double alpha = last[0] / helmholtz(in, p, w);
    gather_scatter((const uint32_t*)(weights + POINTS), w);
#pragma omp parallel for simd reduction(+ : rz, rr)
    for (long point = 0; point < POINTS; point++) {
        r[point] -= alpha * w[point];
        rr += weights[point] * r[point] * r[point];
        rz += weights[point] * r[point] * r[point] * jacobi[point];
    }
    const double beta = rz / last[0];
#pragma omp parallel for simd
    for (long point = 0; point < POINTS; point++) {
        x[point] += alpha * p[point];
        p[point] = jacobi[point] * r[point] + beta * p[point];
    }
    last[0] = rz, last[1] = rr;
}
