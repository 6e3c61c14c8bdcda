/* Products with weights in 8 bits. The inputs are rounded to 16 bits, and one instruction then multiplies twice as
many numbers as in float32. */

#pragma once
#include <math.h>
#include <string.h>

#include "vectors.h"

#define LARGEST_WEIGHT 127
#define LARGEST_INPUT 32767
#define LARGEST_SUM 2e9f /* a little less than 32 bits hold, which leaves room for rounding */

typedef int32_t Sums __attribute__((vector_size(4 * LANES)));
typedef int16_t Pairs __attribute__((vector_size(4 * LANES)));
typedef int16_t Shorts __attribute__((vector_size(2 * LANES)));
typedef int8_t Bytes __attribute__((vector_size(2 * LANES), aligned(1), may_alias));
typedef int32_t Pair __attribute__((may_alias));

#if (defined(__AVX512BW__) && LANES == 16) || (defined(__AVX2__) && LANES == 8)

INLINE Pairs widened(const Bytes *bytes) {
    Pairs pairs;
    __asm__("vpmovsxbw %1, %0" : "=v"(pairs) : "m"(*bytes));
    return pairs;
}

INLINE Sums add_pairs(Sums sums, Pair one, Pairs many) {
#if defined(__AVX512VNNI__) && LANES == 16
    __asm__("vpdpwssd %1, %2, %0" : "+v"(sums) : "v"((Sums){0} + one), "v"(many));
#else
    Sums products;
    __asm__("vpmaddwd %2, %3, %1; vpaddd %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"((Sums){0} + one), "v"(many));
#endif
    return sums;
}

#else

INLINE Pairs widened(const Bytes *bytes) { return __builtin_convertvector(*bytes, Pairs); }

INLINE Sums add_pairs(Sums sums, Pair one, Pairs many) {
    return sums + (int16_t)one * ((Sums)((Bits)many << 16) >> 16) + (one >> 16) * ((Sums)many >> 16);
}

#endif

/* Overwrites a row with its values in 16 bits, and its last place with the step between two such values. The step is
the finest with which no sum can overflow. It is NaN if the row holds a NaN, so that the outputs are NaN too. */
static inline void round_row(float *row, int64_t size) {
    float largest = 0, total = 0;
#pragma omp simd reduction(max : largest) reduction(+ : total)
    for (int64_t i = 0; i < size; i++) {
        const float magnitude = fabsf(row[i]);
        largest = magnitude > largest ? magnitude : largest;
        total += magnitude;
    }
    const float least_step = fmaxf(largest / LARGEST_INPUT, 1e-30f), safe_step = total * LARGEST_WEIGHT / LARGEST_SUM;
    const float step = least_step > safe_step ? least_step : safe_step;
    for (int64_t i = 0; i < size; i += LANES) {
        const Shorts whole = __builtin_convertvector((Bits)(*(Vector *)(row + i) / step + NO_FRACTION), Shorts);
        memcpy((int16_t *)row + i, &whole, sizeof whole);
    }
    row[size - 1] = step;
}
