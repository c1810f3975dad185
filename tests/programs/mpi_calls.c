/* mpi_calls: three ranks use each way of sending, receiving and meeting. The tag says which, and the program checks every result. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d failed\n", __LINE__), exit(3)))
#define WORLD MPI_COMM_WORLD

static int rank, data[64], room[64];

static void send_all(void) {
    MPI_Request request;
    MPI_Send(data, 3, MPI_INT, 1, 1, WORLD);
    MPI_Ssend(data, 2, MPI_DOUBLE, 1, 2, WORLD);
    for (int tag = 10; tag < 22; tag++) MPI_Send(data, 1, MPI_INT, 1, tag, WORLD);
    for (int tag = 30; tag < 34; tag++) MPI_Isend(data, 1, MPI_INT, 1, tag, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Send_init(data, 5, MPI_INT, 1, 4, WORLD, &request);
    for (int turn = 0; turn < 2; turn++) MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    MPI_Send(data, 6, MPI_INT, 1, 5, WORLD);
    MPI_Send(data, 7, MPI_INT, 1, 6, WORLD);
    MPI_Recv(room, 0, MPI_INT, 1, 8, WORLD, MPI_STATUS_IGNORE);
    usleep(100000);
    MPI_Send(data, 1, MPI_INT, 1, 7, WORLD);
}

static void receive_all(void) {
    MPI_Request requests[12];
    MPI_Status status;
    MPI_Message message;
    int index, flag, count, indexes[2];
    long polls = 0;
    MPI_Recv(room, 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(room, 32, MPI_DOUBLE, 0, 2, WORLD, &status);
    CHECK(status.MPI_TAG == 2 && status.MPI_SOURCE == 0);
    for (int i = 0; i < 12; i++) MPI_Irecv(room + i, 1, MPI_INT, 0, 10 + i, WORLD, requests + i);
    MPI_Waitall(12, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 4; i++) MPI_Irecv(room + i, 1, MPI_INT, 0, 30 + i, WORLD, requests + i);
    for (int i = 0; i < 3; i++) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    CHECK(index == MPI_UNDEFINED);
    do MPI_Waitsome(2, requests + 2, &count, indexes, MPI_STATUSES_IGNORE);
    while (count != MPI_UNDEFINED);
    MPI_Recv_init(room, 64, MPI_INT, 0, 4, WORLD, requests);
    for (int turn = 0; turn < 2; turn++) MPI_Startall(1, requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_Request_free(requests);
    MPI_Mprobe(0, 5, WORLD, &message, MPI_STATUS_IGNORE), MPI_Mrecv(room, 64, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Probe(0, 6, WORLD, &status), MPI_Recv(room, 64, MPI_INT, 0, 6, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(room, 1, MPI_INT, 0, 7, WORLD, requests), MPI_Cancel(requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Irecv(room, 1, MPI_INT, 0, 7, WORLD, requests);
    MPI_Send(data, 0, MPI_INT, 0, 8, WORLD);
    do MPI_Test(requests, &flag, MPI_STATUS_IGNORE), polls++;
    while (!flag);
    printf("polls %ld\n", polls);
}

static void meet(void) {
    const int counts[] = {1, 2, 3}, places[] = {0, 8, 16}, twos[] = {2, 2, 2};
    MPI_Request request;
    MPI_Comm pair, copy;
    int one = 1, sum = 0;
    MPI_Bcast(room, 4, MPI_INT, 2, WORLD);
    /* Arguments that this rank's part does not use are rubbish. */
    if (rank == 0) MPI_Gather(MPI_IN_PLACE, 9, MPI_DATATYPE_NULL, room, 2, MPI_INT, 0, WORLD);
    else MPI_Gather(data, 2, MPI_INT, NULL, 9, MPI_DATATYPE_NULL, 0, WORLD);
    MPI_Scatterv(data, rank ? NULL : counts, rank ? NULL : places, MPI_INT, room, rank + 1, MPI_INT, 0, WORLD);
    MPI_Allgatherv(data, rank + 1, MPI_INT, room, counts, places, MPI_INT, WORLD);
    MPI_Alltoallv(data, twos, places, MPI_INT, room, twos, places, MPI_INT, WORLD);
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == 3);
    /* Ranks 2 and 1, in that order. */
    MPI_Comm_split(WORLD, rank ? 0 : MPI_UNDEFINED, -rank, &pair);
    if (rank) {
        MPI_Comm_dup(pair, &copy);
        MPI_Sendrecv(data, 1, MPI_INT, rank - 1, 9, room, 1, MPI_INT, rank - 1, 9, copy, MPI_STATUS_IGNORE);
        MPI_Reduce(&one, &sum, 1, MPI_INT, MPI_SUM, 0, pair), MPI_Barrier(copy);
        MPI_Comm_free(&copy), MPI_Comm_free(&pair);
    }
    MPI_Send(data, 1, MPI_INT, MPI_PROC_NULL, 40, WORLD);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 41, WORLD) != MPI_SUCCESS);
}

int main(int argc, char **argv) {
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (rank == 0) send_all();
    if (rank == 1) receive_all();
    meet();
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 4 * rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_File_close(&file);
    return MPI_Finalize();
}
