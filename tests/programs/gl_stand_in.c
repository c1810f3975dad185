/* An EGL driver that stands in for hardware which llvmpipe is not. It is Mesa's, but for a clock that has 32 bits,
   gains 100 ppm, and wraps 50 ms after it is first read. */
#include <GLES3/gl3.h>
#include <GLES2/gl2ext.h>
#include <dlfcn.h>
#include <glvnd/libeglabi.h>
#include <string.h>

static void *(*mesa)(const char *name);

static uint64_t convert(uint64_t time) {
    static uint64_t origin;
    if (!origin) origin = time;
    int64_t passed = time - origin;
    return (uint32_t)(passed + passed / 10000 - 50000000);
}

static void get_query(GLenum target, GLenum what, GLint *value) {
    ((PFNGLGETQUERYIVEXTPROC)mesa("glGetQueryivEXT"))(target, what, value);
    if (what == GL_QUERY_COUNTER_BITS_EXT) *value = 32;
}

static void get_result(GLuint query, GLenum what, GLuint64 *value) {
    ((PFNGLGETQUERYOBJECTUI64VEXTPROC)mesa("glGetQueryObjectui64vEXT"))(query, what, value);
    if (what == GL_QUERY_RESULT_EXT) *value = convert(*value);
}

static void get_integer(GLenum what, GLint64 *value) {
    ((PFNGLGETINTEGER64VPROC)mesa("glGetInteger64v"))(what, value);
    if (what == GL_TIMESTAMP_EXT) *value = convert(*value);
}

static void *find(const char *name) {
    if (!strcmp(name, "glGetQueryivEXT")) return get_query;
    if (!strcmp(name, "glGetQueryObjectui64vEXT")) return get_result;
    return strcmp(name, "glGetInteger64v") ? mesa(name) : get_integer;
}

EGLBoolean __egl_Main(uint32_t version, const __EGLapiExports *exports, __EGLvendorInfo *vendor, __EGLapiImports *imports) {
    __PFNEGLMAINPROC start = (__PFNEGLMAINPROC)dlsym(dlopen("libEGL_mesa.so.0", RTLD_LAZY), "__egl_Main");
    if (!start(version, exports, vendor, imports)) return EGL_FALSE;
    mesa = imports->getProcAddress;
    imports->getProcAddress = find;
    return EGL_TRUE;
}
