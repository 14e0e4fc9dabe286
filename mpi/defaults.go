//go:build cgo

package mpi

import (
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// skipFabricProbes spares Open MPI a search for network cards, which takes
// 0.2 s, where it can find none and the user has expressed no wish. The choice
// must be the same on all ranks, so it is made only for a job on one host.
func skipFabricProbes() (undo func()) {
	const choice = "OMPI_MCA_pml"
	if !onOneHost() || hasFabric() || hasOwnSettings() {
		return func() {}
	}
	_ = os.Setenv(choice, "ob1") // fails only for a malformed name
	return func() { _ = os.Unsetenv(choice) }
}

// keepAllCores stops MVAPICH from binding a rank to one core, as it does while
// it starts, unless the user has expressed a wish. A rank sizes its work by the
// cores that the launcher gave it.
func keepAllCores(version string) (undo func()) {
	if !strings.HasPrefix(version, "MVAPICH") {
		return func() {}
	}
	prefix := "MVP_"
	if strings.HasPrefix(version, "MVAPICH2") {
		prefix = "MV2_"
	}
	for _, name := range []string{"ENABLE_AFFINITY", "CPU_MAPPING", "CPU_BINDING_POLICY", "CPU_BINDING_LEVEL"} {
		if os.Getenv(prefix+name) != "" {
			return func() {}
		}
	}
	choice := prefix + "ENABLE_AFFINITY"
	_ = os.Setenv(choice, "0") // fails only for a malformed name
	return func() { _ = os.Unsetenv(choice) }
}

// hastenGoodbye turns off Nagle's algorithm on PMIx's connection to the launcher. MPI_Finalize
// sends several small messages there, which would otherwise wait 40 ms for a delayed ACK.
func hastenGoodbye() {
	_, address, _ := strings.Cut(os.Getenv("PMIX_SERVER_URI2"), "tcp4://")
	launcher, err := netip.ParseAddrPort(address)
	if err != nil {
		return
	}
	open, _ := os.ReadDir("/proc/self/fd") // without the list, the end is only slower
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		peer, _ := unix.Getpeername(fd) // most are no sockets
		if in, ok := peer.(*unix.SockaddrInet4); ok && netip.AddrPortFrom(netip.AddrFrom4(in.Addr), uint16(in.Port)) == launcher {
			_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
		}
	}
}

func onOneHost() bool {
	if openMPIRun.present() {
		return os.Getenv("OMPI_COMM_WORLD_LOCAL_SIZE") == os.Getenv(openMPIRun.size)
	}
	return os.Getenv("SLURM_STEP_NUM_NODES") == "1"
}

func hasFabric() bool {
	return anyExists("/sys/class/infiniband/*", "/sys/class/cxi/*", "/dev/hfi1*", "/dev/ipath*", "/dev/kgni*")
}

func hasOwnSettings() bool {
	for _, name := range []string{"pml", "mtl", "mca_base_param_files", "mca_param_files",
		"mca_base_param_file_prefix", "mca_base_envar_file_prefix"} {
		if _, set := os.LookupEnv("OMPI_MCA_" + name); set {
			return true
		}
	}
	_, err := os.Stat(filepath.Join(os.Getenv("HOME"), ".openmpi", "mca-params.conf"))
	return err == nil
}

func anyExists(patterns ...string) bool {
	for _, pattern := range patterns {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return true
		}
	}
	return false
}
