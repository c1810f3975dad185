/* Four threads, each with a context that shares objects, draw with no window and use queries awkwardly.
   With an argument, they only make their contexts and let them go. */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <assert.h>
#include <pthread.h>

static EGLDisplay display;
static EGLContext first;
static pthread_barrier_t together;

static void draw(void) {
    GLuint texture, target, buffer, bound, samples = 7;
    unsigned char pixel[4] = {1, 2, 3, 4};
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 1, 1, 0, GL_RGBA, GL_UNSIGNED_BYTE, pixel);
    glGenFramebuffers(1, &target);
    glBindFramebuffer(GL_FRAMEBUFFER, target);
    glFramebufferTexture(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, texture, 0);
    pixel[3] = 0;
    glReadPixels(0, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, pixel);
    assert(pixel[3] == 4);

    /* Query names that were never generated, then a query buffer left bound, then a display list. */
    for (GLuint name = 1; name <= 10; name++) {
        glBeginQuery(GL_SAMPLES_PASSED, name);
        glEndQuery(GL_SAMPLES_PASSED);
        glDrawArrays(GL_POINTS, 0, 0);
        glGetQueryObjectuiv(name, GL_QUERY_RESULT, &samples);
        assert(samples == 0);
    }
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_QUERY_BUFFER, buffer);
    glNewList(glGenLists(1), GL_COMPILE);
    glDrawArrays(GL_POINTS, 0, 0);
    glEndList();
    glFinish();
    glGetIntegerv(GL_QUERY_BUFFER_BINDING, (GLint *)&bound);
    assert(bound == buffer && glGetError() == GL_NO_ERROR);
}

static void *use_context(void *only_make) {
    eglBindAPI(EGL_OPENGL_API);
    pthread_barrier_wait(&together);
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, first, NULL);
    assert(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context));
    if (!only_make) draw();
    eglDestroyContext(display, context);
    eglReleaseThread();
    return NULL;
}

int main(int argc, char **argv) {
    pthread_barrier_init(&together, NULL, 4);
    display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
    assert(eglInitialize(display, NULL, NULL) && eglBindAPI(EGL_OPENGL_API));
    first = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, NULL);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, use_context, argc > 1 ? argv : NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    return !eglTerminate(display);
}
