/* Prints the nanoseconds of one tick, of a ping-pong's one way (or, on one rank, of a send or a receive), and of an allreduce.
 * Each is the median of many short tries, since the recorders take turns on the same cores. */
#include <mpi.h>

#include "timing.h"

enum { TRIES = 301, TURNS = 500 };

static int rank, ranks;

static void ping_pong(void) {
    int value = 0, peer = ranks - 1 - rank;
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
}

static void allreduce(void) {
    double value = 1, sum;
    MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static double nanoseconds_of(void (*turn)(void)) {
    double tries[TRIES];
    for (int try = 0; try < TRIES; try++) {
        double start = seconds();
        for (int i = 0; i < TURNS; i++) turn();
        tries[try] = (seconds() - start) / TURNS * 1e9;
    }
    qsort(tries, TRIES, sizeof *tries, by_size);
    return tries[TRIES / 2];
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    double tick = seconds_per_tick() * 1e9, message = nanoseconds_of(ping_pong) / 2, sum = nanoseconds_of(allreduce);
    if (rank == 0) printf("nanoseconds %f %f %f\n", tick, message, sum);
    return MPI_Finalize();
}
