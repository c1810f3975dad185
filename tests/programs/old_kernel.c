/* Stands in for Linux 4.4. As a program, it runs its arguments with the later system calls refused. Built with -DLIBRARY and
 * preloaded, it refuses the later attributes of perf events, which a seccomp filter cannot see. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#ifdef LIBRARY
long syscall(long number, long a, long b, long c, long d, long e, long f) {
    const struct perf_event_attr *attr = (void *)a;
    /* Its flags ended with context_switch, which is bit 26. */
    if (number == SYS_perf_event_open && (attr->sample_max_stack || attr->read_format >= PERF_FORMAT_LOST ||
                                          (&attr->read_format)[1] >> 27 || attr->sample_type > (PERF_SAMPLE_REGS_INTR << 1) - 1))
        return errno = EINVAL, -1;
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}
#else
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE_IF(test, value, error) \
    BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error)

int main(int argc, char **argv) {
    struct sock_filter rules[] = {
        LOAD(nr),
        REFUSE_IF(BPF_JGT, SYS_mlock2, ENOSYS),
        REFUSE_IF(BPF_JEQ, SYS_bpf, EINVAL),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        LOAD(args[2]),
        REFUSE_IF(BPF_JGE, MADV_WIPEONFORK, EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (argc < 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 1;
    return execvp(argv[1], argv + 1);
}
#endif
