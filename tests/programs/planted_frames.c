/* planted_frames cpu|gpu|compile [fixed]: draws frames with no window, every twentieth of them slowly. */
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl32.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define IS(name) (!strcmp(argv[1], name))

__attribute__((noinline)) static void load_level(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 15; clock() < end;)
        for (volatile int i = 0; i < 50000; i++) {}
}

static GLuint build(int variant) {
    char text[40000];
    const char *sources[] = {"#version 300 es\nvoid main() { gl_Position = vec4(gl_VertexID % 2 * 4 - 1, gl_VertexID / 2 * 4 - 1, 0, 1); }", text};
    int at = sprintf(text, "#version 300 es\nprecision highp float; uniform int n; out vec4 c; void main() { c = gl_FragCoord;");
    for (int i = 0; variant && i < 600; i++) at += sprintf(text + at, "c = c.yzwx * %d. + %d.;", i, variant + getpid());
    sprintf(text + at, "for (int i = 0; i < n; i++) c = sin(c); }");
    GLuint program = glCreateProgram();
    for (int i = 0; i < 2; i++) {
        GLuint shader = glCreateShader(i ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
        glShaderSource(shader, 1, sources + i, NULL), glCompileShader(shader), glAttachShader(program, shader);
    }
    glLinkProgram(program);
    return program;
}

int main(int argc, char **argv) {
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
    if (argc < 2 || !eglInitialize(display, NULL, NULL)) return 1;
    EGLConfig config;
    eglChooseConfig(display, (EGLint[]){EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_NONE}, &config, 1, &(EGLint){0});
    /* One tile, since llvmpipe stamps a group's time in the last tile alone. */
    EGLSurface surface = eglCreatePbufferSurface(display, config, (EGLint[]){EGL_WIDTH, 64, EGL_HEIGHT, 64, EGL_NONE});
    EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, (EGLint[]){EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE});
    if (!eglMakeCurrent(display, surface, surface, context)) return 1;
    GLuint program = build(0);
    glUseProgram(program);
    /* The driver compiles the shaders at their first use. */
    glDrawArrays(GL_TRIANGLES, 0, 3), glFinish();
    for (int frame = 1; frame <= 70; frame++) {
        int is_slow = argc == 2 && frame % 20 == 0;
        if (is_slow && IS("cpu")) load_level();
        if (is_slow && IS("compile")) build(frame);
        glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, is_slow && IS("gpu") ? "explosion" : "scene");
        glUniform1i(glGetUniformLocation(program, "n"), is_slow && IS("gpu") ? 2000 : 10);
        glDrawArrays(GL_TRIANGLES, 0, 3);
        glPopDebugGroup();
        glFinish();
        eglSwapBuffers(display, surface);
    }
    return glGetError() != GL_NO_ERROR;
}
