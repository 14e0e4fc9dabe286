// What the machine does with nothing in the way. Run it under mpirun:
//
//   bare                        starts and stops MPI
//   bare mpi|socket COUNT SIZE  sends records from rank 0 to rank 1
#include <arpa/inet.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "prompt.h"

static long must(long result, const char *call) {
  if (result < 0) {
    perror(call);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return result;
}

// Each loop returns the bytes that this rank received.
static long by_mpi(int rank, char *record, long count, int size) {
  long received = 0;
  for (long i = 0; i < count; i++) {
    if (rank == 0) {
      MPI_Send(record, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Status status;
      int n;
      MPI_Recv(record, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
      MPI_Get_count(&status, MPI_BYTE, &n);
      received += n;
    }
  }
  return received;
}

static int connect_ranks(int rank) {
  struct sockaddr_in in = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct sockaddr *address = (struct sockaddr *)&in;
  socklen_t length = sizeof in;
  int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
  if (rank == 1) {
    must(bind(fd, address, length), "bind");
    must(listen(fd, 1), "listen");
    must(getsockname(fd, address, &length), "getsockname");
  }
  MPI_Bcast(&in, sizeof in, MPI_BYTE, 1, MPI_COMM_WORLD);
  if (rank == 1) return must(accept(fd, NULL, NULL), "accept");
  must(connect(fd, address, length), "connect");
  return fd;
}

static long by_socket(int rank, char *record, long count, int size) {
  int fd = connect_ranks(rank);
  long received = 0;
  if (rank == 0) {
    for (long i = 0; i < count; i++)
      for (long at = 0; at < size;) at += must(write(fd, record + at, size - at), "write");
  } else {
    for (long n; (n = must(read(fd, record, size), "read")) > 0;) received += n;
  }
  close(fd);
  return received;
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc == 4) {
    int size = atoi(argv[3]);
    char *record = memset(malloc(size), 'x', size);
    long bytes = (strcmp(argv[1], "mpi") ? by_socket : by_mpi)(rank, record, atol(argv[2]), size);
    if (rank == 1) printf("records\t%ld\nbytes\t%ld\n", bytes / size, bytes);
    free(record);
  }
  return finalize_promptly();
}
