/* OpenGL's constants. tools/generate_bindings.py reads this. */
#include <GL/gl.h>
#include <GL/glext.h>
