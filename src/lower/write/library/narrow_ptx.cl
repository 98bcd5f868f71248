// Hides where the number came from, or the compiler would go on computing with all 64 bits.
static uint narrow(uint number) {
    __asm__("mov.u32 %0, %0;" : "+r"(number));
    return number;
}
