/* A user's own PMPI tool, which counts allreduces. */
#include <mpi.h>
#include <stdio.h>

static int count;

int MPI_Allreduce(const void *from, void *to, int length, MPI_Datatype type, MPI_Op operation, MPI_Comm comm) {
    count++;
    return PMPI_Allreduce(from, to, length, type, operation, comm);
}

int MPI_Finalize(void) {
    printf("the tool saw %d\n", count);
    return PMPI_Finalize();
}
