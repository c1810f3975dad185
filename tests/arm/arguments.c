/* A stand-in for libGL, and a program that checks that a hooked call keeps its registers and its stack arguments. */
#define MANY int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l, int m, int n, int o
#define WIDE double a, double b, double c, double d, double e, double f

#ifdef LIBRARY
long result;
void glCopyImageSubData(MANY) { result = a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l + 13 * m + 14 * n + 15 * o; }
void glOrtho(WIDE) { result = a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f; }
#else
extern long result;
void glCopyImageSubData(MANY);
void glOrtho(WIDE);

int main(void) {
    for (int round = 0; round < 100; round++) {
        glCopyImageSubData(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        if (result != 1240) return 1;
        glOrtho(1, 2, 3, 4, 5, 6);
        if (result != 91) return 2;
    }
}
#endif
