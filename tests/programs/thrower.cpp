// Throws an exception through a wrapped OpenGL call, from a debug callback. It is a program, or with -shared a plug-in.
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <cstdio>

static void complain(GLenum, GLenum, GLuint, GLenum, GLsizei, const GLchar *, const void *) { throw 7; }

extern "C" int run() {
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
    const EGLint debug[] = {EGL_CONTEXT_OPENGL_DEBUG, EGL_TRUE, EGL_NONE};
    eglInitialize(display, nullptr, nullptr);
    eglBindAPI(EGL_OPENGL_API);
    eglMakeCurrent(display, nullptr, nullptr, eglCreateContext(display, nullptr, nullptr, debug));
    glEnable(GL_DEBUG_OUTPUT_SYNCHRONOUS);
    glDebugMessageCallback(complain, nullptr);
    for (int i = 0; i < 3; i++) {
        try {
            glLineWidth(-1);
        } catch (int thrown) {
            std::printf("caught %d\n", thrown);
        }
    }
    return 0;
}

int main() { return run(); }
