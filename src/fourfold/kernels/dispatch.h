/* A function that is defined with __fastcall is compiled once for each instruction set, and the loader picks the
   best that the CPU has. Elsewhere there is one portable build.

   Cython has no syntax for a C attribute. It does copy a calling convention to a function's prototype and to its
   definition, which Clang needs to agree, and on a 64-bit machine this one has no other meaning. */
#include <stdint.h>

/* glibc's loader does the picking, and on Windows Clang writes code that does. Microsoft's compiler has no clones. */
#if defined(__x86_64__) && (defined(__GLIBC__) || defined(__MINGW64__) && defined(__clang__)) && defined(__has_attribute)
#if __has_attribute(target_clones)
#define CLONES target_clones("avx512f", "avx2", "default")
#undef __fastcall
/* What such a function calls gets the vector code only by being inlined. Clang refuses to flatten a clone. */
#if defined(__clang__)
#define __fastcall __attribute__((CLONES))
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline, unused))
#else
#define __fastcall __attribute__((CLONES, flatten))
#endif
#endif
#endif

/* The instruction set whose clones run here, or "" if there are none. */
static inline const char *chosen_clones(void) {
#ifdef CLONES
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f")) return "AVX512F";
    if (__builtin_cpu_supports("avx2")) return "AVX2";
    return "SSE2";
#else
    return "";
#endif
}

/* A hint only: the address need not be valid. */
#if defined(__GNUC__)
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address)
#endif
