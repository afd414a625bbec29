/* A function that is defined with __fastcall is compiled once for each instruction set, and the loader picks the
   best that the CPU has. Elsewhere there is one portable build.

   Cython has no syntax for a C attribute. It does copy a calling convention to a function's prototype and to its
   definition, which Clang needs to agree, and on a 64-bit machine this one has no other meaning. */
#include <stdint.h>

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__has_attribute)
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

/* A hint only: the address need not be valid. */
#if defined(__GNUC__)
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address)
#endif
