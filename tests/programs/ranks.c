/* ranks SLOW [START_MS]: an MPI job whose rank SLOW has four times the work of the others before each barrier.
 * With START_MS, every rank takes that long to start, and the work is on the CPU. Each prints its time in the barriers. */
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static void solve(long microseconds) {
    for (clock_t end = clock() + microseconds; clock() < end;)
        for (volatile int i = 0; i < 100000; i++) {}
}

int main(int argc, char **argv) {
    int rank;
    double waited = 0;
    if (argc > 2) usleep(1000 * atoi(argv[2]));
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 10; step++) {
        int microseconds = rank == atoi(argv[1]) ? 160000 : 40000;
        nvtxRangePushA("load");
        if (argc > 2) solve(microseconds / 4);
        else usleep(microseconds);
        nvtxRangePop();
        double start = MPI_Wtime();
        MPI_Barrier(MPI_COMM_WORLD);
        waited += MPI_Wtime() - start;
    }
    printf("%d %.0f\n", rank, waited * 1e9);
    return MPI_Finalize();
}
