/* Twenty frames of known calls, each reached through GL(name), so that every way of loading draws the same. */
#include <stdio.h>

#define DRAW_FRAMES(swap)                                                  \
    for (int frame = 0; frame < 20; frame++) {                             \
        GL(glPushDebugGroup)(GL_DEBUG_SOURCE_APPLICATION, 0, -1, "scene"); \
        for (int i = 0; i < 5; i++) GL(glClearColor)(0.25f, 0.5f, i, 1);   \
        GL(glClear)(GL_COLOR_BUFFER_BIT);                                  \
        GL(glPopDebugGroup)();                                             \
        float color[4];                                                    \
        GL(glGetFloatv)(GL_COLOR_CLEAR_VALUE, color);                      \
        printf("%g %g error %x\n", color[0], color[1], GL(glGetError)());  \
        swap;                                                              \
    }
