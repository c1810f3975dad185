/* Draws frames in a GLES context of the version given, with no window. A second argument leaves two groups open. */
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES2/gl2.h>
#include <GLES2/gl2ext.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXTENSION(type, name) ((type)eglGetProcAddress(#name))

static void push(const char *name) {
    EXTENSION(PFNGLPUSHDEBUGGROUPKHRPROC, glPushDebugGroupKHR)(GL_DEBUG_SOURCE_APPLICATION_KHR, 0, -1, name);
}

static void pop(void) {
    EXTENSION(PFNGLPOPDEBUGGROUPKHRPROC, glPopDebugGroupKHR)();
}

int main(int argc, char **argv) {
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
    if (argc < 2 || !eglInitialize(display, NULL, NULL)) return 1;
    EGLConfig config;
    eglChooseConfig(display, (EGLint[]){EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_NONE}, &config, 1, &(EGLint){0});
    EGLSurface surface = eglCreatePbufferSurface(display, config, (EGLint[]){EGL_WIDTH, 8, EGL_HEIGHT, 8, EGL_NONE});
    EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, (EGLint[]){EGL_CONTEXT_MAJOR_VERSION, atoi(argv[1]), EGL_NONE});
    if (!eglMakeCurrent(display, surface, surface, context)) return 1;
    printf("%.11s\n", glGetString(GL_VERSION));
    push("whole");
    for (int frame = 0; frame < 10; frame++) {
        push("scene");
        glClear(GL_COLOR_BUFFER_BIT);
        pop();
        eglSwapBuffers(display, surface);
        glFinish();
        usleep(20000);
    }
    pop();
    /* Deleting names that the program does not have is allowed, and does nothing. */
    EXTENSION(PFNGLDELETEQUERIESEXTPROC, glDeleteQueriesEXT)(7, (GLuint[]){2, 3, 4, 5, 6, 7, 8});
    push("last");
    pop();
    glFinish();
    if (argc > 2) push("outer"), push("inner");
    assert(glGetError() == GL_NO_ERROR);
}
