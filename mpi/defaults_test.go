//go:build cgo

package mpi

import (
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMVAPICHLeavesARankItsCores(t *testing.T) {
	affinity := func() string { return os.Getenv("MV2_ENABLE_AFFINITY") + "," + os.Getenv("MVP_ENABLE_AFFINITY") }
	for _, c := range []struct{ description, wish, want string }{
		{"MVAPICH2 Version      :\t2.3.7\nMVAPICH2 Release date", "", "0,"},
		{"MVAPICH Version:      4.1\nMVAPICH Release date", "", ",0"},
		{"MVAPICH2 Version      :\t2.3.7", "MV2_ENABLE_AFFINITY=1", "1,"},
		{"MVAPICH2 Version      :\t2.3.7", "MV2_CPU_MAPPING=0-3:4-7", ","},
		{"MPICH Version:\t4.0.2", "", ","},
	} {
		t.Run(shortVersion(c.description)+" "+c.wish, func(t *testing.T) {
			t.Setenv("MV2_ENABLE_AFFINITY", "")
			t.Setenv("MVP_ENABLE_AFFINITY", "")
			if name, value, set := strings.Cut(c.wish, "="); set {
				t.Setenv(name, value)
			}
			before := affinity()
			undo := keepAllCores(shortVersion(c.description))
			if got := affinity(); got != c.want {
				t.Errorf("MPI starts with %q, want %q", got, c.want)
			}
			if undo(); affinity() != before {
				t.Errorf("child programs inherit %q", affinity())
			}
		})
	}
}

func TestOnlyTheLaunchersConnectionLosesItsDelay(t *testing.T) {
	connect := func() (fd int, address *net.TCPAddr) {
		server, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err == nil {
			address = server.Addr().(*net.TCPAddr)
			t.Cleanup(func() { _, _ = server.Close(), unix.Close(fd) })
			fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		}
		if err == nil {
			err = unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: address.Port})
		}
		if err != nil {
			t.Fatal(err)
		}
		return fd, address
	}
	launcher, address := connect()
	other, _ := connect()
	t.Setenv("PMIX_SERVER_URI2", "1620443136.0;tcp4://"+address.String())
	hastenGoodbye()
	for fd, want := range map[int]int{launcher: 1, other: 0} {
		if got, err := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY); got != want || err != nil {
			t.Errorf("TCP_NODELAY is %d (%v), want %d", got, err, want)
		}
	}
}
