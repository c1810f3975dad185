/* OpenGL's constants. tools/generate_bindings.py reads this. */
#include <GL/glcorearb.h>
