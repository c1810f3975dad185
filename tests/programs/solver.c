/* solver MODE: an MPI job whose steps each have a parallel region and an allreduce. Each rank prints its time in those.
 *   planted  rank 1's second thread has four times the work     even   nothing is slow
 *   sender   rank 1 is slow to send                             hangs  rank 1 skips the sixth allreduce
 *   differs  rank 1 calls a broadcast in its place              hides  the work is done while a message is on its way
 *   turns    each rank is slow in every other step              deadlocks  both ranks wait to receive */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OWN __attribute__((noinline)) static void
#define IS(name) !strcmp(mode, name)

static const char *mode;
static int rank;

static long cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define burn(milliseconds) \
    for (long end = cpu_ms() + milliseconds; cpu_ms() <= end;) \
        for (volatile int i = 0; i < 50000; i++) {}

OWN smooth(void) { burn(10); }
OWN refine_mesh(void) { burn(31); }
OWN pack_halo(void) { burn(40); }
OWN wait_for_input(void) { pause(), rank++; }

OWN relax(void) {
#pragma omp parallel num_threads(IS("planted") ? 2 : 1)
    {
        smooth();
        if (IS("planted") && rank == 1 && omp_get_thread_num() == 1) refine_mesh();
    }
    __asm__ volatile("");
}

int main(int argc, char **argv) {
    int provided;
    double inside = 0, value = 1, other;
    mode = argv[1];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 30; step++) {
        MPI_Request requests[2];
        if (IS("hides")) {
            MPI_Irecv(&other, 1, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, requests);
            MPI_Isend(&value, 1, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, requests + 1);
        }
        relax();
        if (IS("hides")) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        if (IS("sender") && rank == 1) pack_halo(), MPI_Send(&value, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        if (IS("sender") && rank == 0) MPI_Recv(&other, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (IS("hangs") && rank == 1 && step == 5) wait_for_input();
        if (IS("differs") && rank == 1 && step == 5) MPI_Bcast(&value, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        if (IS("deadlocks") && step == 5) MPI_Recv(&other, 1, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (IS("turns") && step % 2 == rank) pack_halo();
        double start = MPI_Wtime();
        MPI_Allreduce(&value, &other, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        inside += MPI_Wtime() - start;
    }
    printf("%d %.0f\n", rank, inside * 1e9);
    return MPI_Finalize();
}
