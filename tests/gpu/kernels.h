/* The text of kernels.ptx, which the assembler finds through -I. */
__asm__(".pushsection .rodata\nKERNELS: .incbin \"kernels.ptx\"\n.byte 0\n.popsection");
extern const char KERNELS[] __attribute__((visibility("hidden")));
