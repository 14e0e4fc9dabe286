//go:build cluster

package hdfs

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A relay stands before a name node, and hangs up in place of the answer to
// the first call of each of some methods.
type relay struct {
	server  string
	methods sync.Map
}

func (r *relay) serve(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server := get(net.Dial("tcp", r.server))
		var swallow atomic.Bool
		go pump(server, client, func(request []byte) bool {
			r.methods.Range(func(method, _ any) bool {
				if bytes.Contains(request, []byte(method.(string))) {
					r.methods.Delete(method)
					swallow.Store(true)
				}
				return true
			})
			return true
		})
		go pump(client, server, func([]byte) bool { return !swallow.Load() })
	}
}

func pump(to, from net.Conn, pass func([]byte) bool) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (s *service) testLostAnswers(t *testing.T) {
	r := &relay{server: s.active}
	for _, method := range []string{"mkdirs", "create", "rename2"} {
		r.methods.Store(method, true)
	}
	listener := get(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go r.serve(listener)

	system, dir := &system{}, "hdfs://"+listener.Addr().String()+"/user/lossy"
	defer system.Close()
	must(system.Mkdir(dir))
	w := get(system.Create(dir + "/a"))
	get(io.WriteString(w, "whole"))
	must(w.Close())
	must(system.Rename(dir+"/a", dir+"/b"))
	if got, err := s.client.ReadFile("/user/lossy/b"); string(got) != "whole" {
		t.Errorf("the file holds %q, %v", got, err)
	}
	r.methods.Range(func(method, _ any) bool {
		t.Errorf("no answer to %s was lost", method)
		return true
	})
}
