static float from_half(ushort bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

// Rounds to the nearest (0), towards zero (1), up (2) or down (3).
static ushort to_half(float x, uint rounding) {
    ushort bits;
    if (rounding == 0) asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    else if (rounding == 1) asm("cvt.rz.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    else if (rounding == 2) asm("cvt.rp.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    else asm("cvt.rm.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
