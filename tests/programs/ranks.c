/* ranks SLOW: an MPI job whose rank SLOW has four times the work of the others before each barrier. */
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 10; step++) {
        nvtxRangePushA("load");
        usleep(rank == atoi(argv[1]) ? 160000 : 40000);
        nvtxRangePop();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
