! Three allreduces through each of Fortran's two modules.
subroutine with_old_module()
    use mpi
    integer :: turn, error, values(5)
    values = 1
    do turn = 1, 3
        call MPI_Allreduce(MPI_IN_PLACE, values, 5, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    end do
    if (values(5) /= 8) error stop 1
end subroutine

program main
    use mpi_f08
    integer :: turn, values(5), sums(5)
    call MPI_Init()
    call with_old_module()
    values = 1
    do turn = 1, 3
        call MPI_Allreduce(values, sums, 5, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    end do
    call MPI_Finalize()
end program
