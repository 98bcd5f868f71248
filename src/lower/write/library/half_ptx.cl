static float from_half(ushort bits) {
    float x;
    __asm__("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

// Rounds to the nearest (0), towards zero (1), up (2) or down (3).
static ushort to_half(float x, uint rounding) {
    ushort bits;
    if (rounding == 0) __asm__("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    else if (rounding == 1) __asm__("cvt.rz.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    else if (rounding == 2) __asm__("cvt.rp.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    else __asm__("cvt.rm.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
