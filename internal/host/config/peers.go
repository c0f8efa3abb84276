package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/peerlock/peerlock/internal/base/view"
)

var (
	spacedEquals = regexp.MustCompile(`[ \t]*=[ \t]*`)
	hostName     = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]{0,253}$`)
)

// parsePeers reads a peer list, and returns it in ID order. Commas and white space
// separate the entries.
func parsePeers(lists []string, client bool) ([]view.Member, error) {
	text := spacedEquals.ReplaceAllString(strings.Join(lists, ","), "=")
	entries := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(entries) == 0 {
		return nil, errors.New(`no peers; list the members with ` +
			`WithPeers("a=host-a:7400,b=host-b:7400,c=host-c:7400"), or let replicas find each other with ` +
			`WithRegistry; for one process by itself, use InProcess`)
	}
	if len(entries) > view.MaxMembers {
		return nil, fmt.Errorf("%d peers is over the limit of %d members; list a few, and run the rest with AsClient",
			len(entries), view.MaxMembers)
	}
	var peers []view.Member
	for _, entry := range entries {
		m, err := parsePeer(entry, client)
		if err != nil {
			return nil, fmt.Errorf("the peer %q is malformed: %w", entry, err)
		}
		for _, other := range peers {
			if m.ID != "" && m.ID == other.ID {
				return nil, fmt.Errorf("duplicate peer: the ID %q is listed twice; list each member once", m.ID)
			}
			if m.Addr == other.Addr {
				return nil, fmt.Errorf("duplicate peer: the address %s is listed twice; give each member its own",
					m.Addr)
			}
		}
		peers = append(peers, m)
	}
	slices.SortStableFunc(peers, func(a, b view.Member) int { return cmp.Compare(a.ID, b.ID) })
	return peers, nil
}

func parsePeer(entry string, client bool) (m view.Member, err error) {
	id, addr, named := strings.Cut(entry, "=")
	switch {
	case named:
		m.ID, err = id, CheckID(id)
	case client:
		addr = entry
	default:
		err = errors.New("write id=host:port; only a client may leave out the ID")
	}
	if err == nil {
		m.Addr, err = parseAddr(addr)
	}
	return m, err
}

// CheckID returns what is wrong with an ID, if anything.
func CheckID(id string) error {
	if id == "" || len(id) > view.MaxID || !printable(id) || strings.ContainsAny(id, ",= ") {
		return fmt.Errorf("the ID %.200q must be 1 to %d bytes of printable text, with no spaces, "+
			"commas or equals signs", id, view.MaxID)
	}
	return nil
}

// printable reports whether text can go into a message as it is.
func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// parseAddr returns an address in one spelling, so that addresses can be compared.
func parseAddr(addr string) (string, error) {
	addr = strings.TrimSpace(addr)
	host, port, err := net.SplitHostPort(addr)
	if err != nil || strings.Contains(addr, "/") {
		return "", fmt.Errorf("the address %q must be host:port, such as app-0:7400 or [::1]:7400", addr)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", fmt.Errorf("the port %q must be a number from 1 to 65535", port)
	}
	ip, err := netip.ParseAddr(host)
	switch {
	case host == "" || ip.IsUnspecified():
		return "", fmt.Errorf("the address %q needs a host that other nodes can dial; WithListen sets where to listen",
			addr)
	case err == nil && ip.Zone() == "":
		host = ip.String()
	case hostName.MatchString(strings.ToLower(host)):
		host = strings.ToLower(host)
	default:
		return "", fmt.Errorf("the host %q must be a DNS name or an IP address", host)
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

func onLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
