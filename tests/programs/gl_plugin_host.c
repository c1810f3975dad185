/* Says whether it can see GL, then runs the `main` of a plug-in opened with RTLD_DEEPBIND. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    printf("GL is visible: %d\n", dlsym(RTLD_DEFAULT, "glClear") || dlsym(RTLD_DEFAULT, "glXGetProcAddress"));
    return argc != 2 || ((int (*)(int, char **))dlsym(dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND), "main"))(1, argv);
}
