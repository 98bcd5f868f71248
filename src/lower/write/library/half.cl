static float from_half(ushort bits) {
    uint sign = (bits & 0x8000u) << 16, size = bits & 0x7fffu;
    if (size < 0x400u) return as_float(sign | as_uint((float)size * 0x1p-24f));
    return as_float(sign | ((size << 13) + (size < 0x7c00u ? 0x38000000u : 0x70000000u)));
}

// Rounds to the nearest (0), towards zero (1), up (2) or down (3).
static ushort to_half(float x, uint rounding) {
    uint sign = as_uint(x) >> 31, size = as_uint(x) & 0x7fffffffu;
    if (size >= 0x7f800000u) return sign << 15 | (size == 0x7f800000u ? 0x7c00u : 0x7e00u);
    size = min(size, 0x477fffffu);
    uint exponent = size >> 23;
    bool normal = exponent > 112;
    uint value = normal ? size - 0x38000000u : (size & 0x7fffffu) | (exponent ? 0x800000u : 0);
    uint shift = normal ? 13 : min(126 - exponent, 31u), dropped = (1u << shift) - 1;
    if (rounding == 0) value += dropped / 2 + (value >> shift & 1);
    if (rounding == 2 + sign) value += dropped;
    return sign << 15 | value >> shift;
}
