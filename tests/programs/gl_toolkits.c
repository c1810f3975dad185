/* Draws the scene in a window. USE_* chooses the toolkit, and how GL's functions are found. */
#define GL_GLEXT_PROTOTYPES
#if defined(USE_GLEW)
#include <GL/glew.h>
#elif defined(USE_EPOXY)
#include <epoxy/gl.h>
#else
#include <GL/gl.h>
#endif
#include "gl_scene.h"
#include <dlfcn.h>

#if defined(USE_GET_PROC)
#define GL(name) ((__typeof__(name) *)glfwGetProcAddress(#name))
#elif defined(USE_DLOPEN)
#define GL(name) ((__typeof__(name) *)dlsym(dlopen("libGL.so.1", RTLD_LAZY), #name))
#elif defined(USE_SDL)
#define GL(name) ((__typeof__(name) *)SDL_GL_GetProcAddress(#name))
#else
#define GL(name) name
#endif

#ifdef USE_SDL
#include <SDL2/SDL.h>

int main(void) {
    if (SDL_Init(SDL_INIT_VIDEO)) return 1;
    SDL_Window *window = SDL_CreateWindow("scene", 0, 0, 64, 64, SDL_WINDOW_OPENGL);
    SDL_GLContext context = SDL_GL_CreateContext(window);
    DRAW_FRAMES(SDL_GL_SwapWindow(window))
    SDL_GL_DeleteContext(context);
    SDL_Quit();
}
#else
#include <GLFW/glfw3.h>

int main(int argc, char **argv) {
    (void)argv;
    if (!glfwInit()) return 1;
#ifdef USE_EGL
    glfwWindowHint(GLFW_CONTEXT_CREATION_API, GLFW_EGL_CONTEXT_API);
#endif
    GLFWwindow *window = glfwCreateWindow(64, 64, "scene", NULL, NULL);
    if (!window || argc > 1) return !window;
    glfwMakeContextCurrent(window);
#ifdef USE_GLEW
    if (glewInit()) return 1;
#endif
    DRAW_FRAMES(glfwSwapBuffers(window))
    glfwTerminate();
    return 0;
}
#endif
