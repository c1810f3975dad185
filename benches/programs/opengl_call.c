/* opengl_call COUNT: a cheap GL call in a loop, in a context with no window. */
#include "timing.h"
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>

int main(int argc, char **argv) {
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
    if (argc != 2 || !eglInitialize(display, NULL, NULL) || !eglBindAPI(EGL_OPENGL_API)) return 2;
    if (!eglMakeCurrent(display, NULL, NULL, eglCreateContext(display, EGL_NO_CONFIG_KHR, NULL, NULL))) return 2;
    TIME(atol(argv[1]), glColor3f(0.25f, 0.5f, 1));
}
