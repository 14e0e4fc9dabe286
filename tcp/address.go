package tcp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/watershed-hpc/watershed/streams"
)

// A network is an interface that is up, with the addresses that peers could use.
type network struct {
	name     string
	prefixes []netip.Prefix
}

func networks() ([]network, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var all []network
	for _, i := range interfaces {
		if i.Flags&net.FlagUp == 0 {
			continue
		}
		addresses, err := i.Addrs()
		if err != nil {
			return nil, err
		}
		n := network{name: i.Name}
		for _, a := range addresses {
			// A link-local IPv6 address means nothing without the peer's name for the link.
			if p, err := netip.ParsePrefix(a.String()); err == nil && (p.Addr().Is4() || !p.Addr().IsLinkLocalUnicast()) {
				n.prefixes = append(n.prefixes, p)
			}
		}
		if len(n.prefixes) > 0 {
			all = append(all, n)
		}
	}
	return all, nil
}

func choose(all []network, name string) ([]netip.Prefix, error) {
	var choices []string
	for _, n := range all {
		if n.name == name {
			return n.prefixes, nil
		}
		choices = append(choices, fmt.Sprintf("%s (%s)", n.name, n.prefixes[0].Addr()))
	}
	return nil, fmt.Errorf("no interface %q is up and has an address; choose --interface from %s", name, strings.Join(choices, ", "))
}

func onOneHost(peers streams.Peers) bool {
	return !slices.ContainsFunc(peers.Hosts, func(h string) bool { return h != peers.Hosts[0] })
}

// listen opens this rank's ports, and returns where peers may try to reach it.
func (e *endpoint) listen() ([]netip.AddrPort, error) {
	if e.peers.Interface == "" && onOneHost(e.peers) {
		return e.listenOnEach([]netip.Prefix{netip.MustParsePrefix("127.0.0.1/8")})
	}
	all, err := networks()
	if err != nil {
		return nil, err
	}
	for _, n := range all {
		e.own = append(e.own, n.prefixes...)
	}
	if e.peers.Interface != "" {
		chosen, err := choose(all, e.peers.Interface)
		if err != nil {
			return nil, err
		}
		return e.listenOnEach(chosen)
	}
	port, err := e.listenOn("")
	var addresses []netip.AddrPort
	for _, p := range e.own {
		addresses = append(addresses, netip.AddrPortFrom(p.Addr(), port))
	}
	return addresses, err
}

// listenOnEach is content with one address that works.
func (e *endpoint) listenOnEach(prefixes []netip.Prefix) (addresses []netip.AddrPort, err error) {
	for _, p := range prefixes {
		if port, failed := e.listenOn(p.Addr().String()); failed != nil {
			err = errors.Join(err, failed)
		} else {
			addresses = append(addresses, netip.AddrPortFrom(p.Addr(), port))
		}
	}
	if len(addresses) == 0 {
		return nil, err
	}
	return addresses, nil
}

func (e *endpoint) listenOn(host string) (port uint16, err error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // Go's default for listeners, and of no use to our dialer
	l, err := config.Listen(e.ctx, "tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return 0, err
	}
	e.listeners = append(e.listeners, l)
	return l.Addr().(*net.TCPAddr).AddrPort().Port(), nil
}

// candidates puts a peer's addresses in the order in which to try them: the
// one that worked for its host, then those on a network of ours.
//
// An address that this host has too, as with loopback or Docker's bridge, leads
// back here. It is left out for another host, unless there is no other.
func candidates(theirs []netip.AddrPort, own []netip.Prefix, sameHost bool, worked netip.Addr) []netip.AddrPort {
	list := slices.DeleteFunc(slices.Clone(theirs), func(a netip.AddrPort) bool {
		return !sameHost && slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Addr() == a.Addr() })
	})
	if len(list) == 0 {
		list = slices.Clone(theirs)
	}
	distance := func(a netip.AddrPort) int {
		switch {
		case a.Addr() == worked:
			return 0
		case slices.ContainsFunc(own, func(p netip.Prefix) bool { return p.Contains(a.Addr()) }):
			return 1
		}
		return 2
	}
	slices.SortStableFunc(list, func(a, b netip.AddrPort) int { return distance(a) - distance(b) })
	return list
}
