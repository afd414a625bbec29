/* Linked into the x86-64 wheels that Zig builds. Code from `target_clones` asks the compiler's runtime library what
   the CPU has, and Zig's always answers "nothing", so that the vector code would never run. This takes its place,
   with the layout that GCC and Clang share, for the two features that kernels/dispatch.h asks about. */
#include <cpuid.h>

enum { AVX2 = 1 << 10, AVX512F = 1 << 15 };
/* The registers that the operating system must save when it changes threads */
enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 };

#pragma GCC visibility push(hidden)

struct {
    unsigned vendor, type, subtype, features;
} __cpu_model;

int __cpu_indicator_init(void) {
    unsigned eax, ebx, ecx, edx, saved;
    if (__cpu_model.vendor) return 0; /* Windows asks at every call, and CPUID is slow. */
    if (__get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_OSXSAVE && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) {
        __asm__("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
        if (ebx & bit_AVX2 && (saved & YMM_STATE) == YMM_STATE) __cpu_model.features |= AVX2;
        if (ebx & bit_AVX512F && (saved & ZMM_STATE) == ZMM_STATE) __cpu_model.features |= AVX512F;
    }
    __cpu_model.vendor = 3; /* "other" */
    return 0;
}
