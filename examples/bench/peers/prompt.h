// Lets an MPI peer end as promptly as watershed does: see hastenGoodbye in mpi/defaults.go.
#include <mpi.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

static int finalize_promptly(void) {
  const int on = 1;
  for (int fd = 3; fd < 64; fd++) setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return MPI_Finalize();
}
