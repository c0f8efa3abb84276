package main

import (
	"cmp"
	"context"
	"errors"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/peerlock/peerlock"
	"github.com/peerlock/peerlock/internal/host/logqueue"
	"github.com/peerlock/peerlock/internal/web"
)

const serveHelp = `
Runs a member until SIGTERM or SIGINT. A cluster's first start needs every listed
member; after that a majority is enough.

Examples:
  peerlock serve --id a --peers a=127.0.0.1:7400 --data-dir ./a
  peerlock serve --id c --peers a=app-0:7400,b=app-1:7400,c=spare:7400 \
    --data-dir /var/lib/peerlock --secret-file /etc/peerlock/secret --http :7401
`

type server struct {
	cluster
	http      string
	httpNames bool
}

func defineServe(f *flags) func() error {
	var s server
	s.define(f, true)
	f.StringVar(&s.http, f.setting("http"), "",
		"an `address` at which to serve a status page, /livez, /readyz, /status and /metrics, without authentication")
	f.BoolVar(&s.httpNames, f.setting("http-names"), false,
		"show locks' names and labels to anyone who can reach --http")
	return s.serve
}

func (s *server) serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Renewed files are found without SIGHUP, and a member must outlive the reader of its log.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	reword := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == "reason" {
			return slog.String(a.Key, inFlagTerms.Replace(a.Value.String()))
		}
		return a
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{ReplaceAttr: reword}))
	var port net.Listener
	if s.http != "" {
		var err error
		if port, err = net.Listen("tcp", strings.TrimSpace(s.http)); err != nil {
			return usagef("give --http a free host:port or :port: %v", err)
		}
		defer port.Close()
	}
	node, err := s.start(peerlock.WithLogger(log))
	if err != nil {
		return err
	}
	lines := logqueue.New(log.With("peerlock", node.Status().ID))
	defer lines.Start()()
	lines.Log(slog.LevelInfo, "started")
	webFailed := make(chan error, 1)
	if port != nil {
		handler := web.Handler(node, web.Config{ShowNames: s.httpNames, Reword: inFlagTerms.Replace})
		site := http.Server{
			Handler:           handler,
			ReadHeaderTimeout: 5 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
			ErrorLog: stdlog.New(lines, "", 0),
		}
		go func() { webFailed <- site.Serve(port) }()
	}
	// It holds no lock of its own, so Shutdown needs no deadline.
	return cmp.Or(watch(ctx, node, lines, webFailed), node.Shutdown(context.Background()))
}

// watch returns nil when ctx ends, or the reason why the member can't go on.
func watch(ctx context.Context, node *peerlock.Node, lines *logqueue.Queue, failed <-chan error) error {
	err := node.Ready(ctx)
	if err == nil {
		lines.Log(slog.LevelInfo, "serving")
	}
	// It goes on with a failed disk, because the others still count on it for leases.
	for tick := time.Tick(250 * time.Millisecond); ctx.Err() == nil && !errors.Is(err, peerlock.ErrClosed); {
		select {
		case <-tick:
			err = node.Ready(ctx)
		case err := <-failed:
			return err
		case <-ctx.Done():
		}
	}
	if !errors.Is(err, peerlock.ErrClosed) {
		lines.Log(slog.LevelInfo, "leaving")
		return nil
	}
	return reworded{err}
}
