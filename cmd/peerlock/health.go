package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const healthHelp = `
Asks the member that runs with --http ADDRESS whether it is ready, for probes in an
image that has no curl. Exits with 0 if so, and otherwise with 1 and the reason.

Examples:
  peerlock health --http :7401
  PEERLOCK_HTTP=app-0:7401 peerlock health --live
`

func defineHealth(f *flags) func() error {
	addr := f.String(f.setting("http"), "", "the `address` that the member was given for --http")
	live := f.Bool("live", false, "ask only whether it is running, whatever the state of the others")
	var timeout time.Duration
	f.durationVar(&timeout, "timeout", 5*time.Second, "the `time` after which to give up")
	return func() error {
		bare := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(*addr), "http://"), "/")
		host, port, err := net.SplitHostPort(bare)
		if err != nil {
			return usagef("set --http or PEERLOCK_HTTP to the host:port or :port " +
				"that `peerlock serve --http` was given")
		}
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		path := "/readyz"
		if *live {
			path = "/livez"
		}
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		return probe(ctx, "http://"+net.JoinHostPort(host, port)+path)
	}
}

func probe(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return usagef("--http is malformed: %v", err)
	}
	response, err := new(http.Transport).RoundTrip(request) // with no proxy, and no redirects
	if err != nil {
		return fmt.Errorf("no answer from %s; is `peerlock serve` running with that --http? (%w)", url, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // the status is enough
		return fmt.Errorf("not ready: %s", cmp.Or(strings.TrimSpace(string(reason)), response.Status))
	}
	fmt.Println("ok")
	return nil
}
