"""Six allreduces of 20 bytes, and one pickled message."""

from array import array

from mpi4py import MPI

world, values = MPI.COMM_WORLD, array("i", [1] * 5)
for _ in range(6):
    world.Allreduce(MPI.IN_PLACE, values)
if world.rank == 0:
    world.send("hello", dest=1, tag=5)
else:
    assert world.recv() == "hello" and values[4] == 64
