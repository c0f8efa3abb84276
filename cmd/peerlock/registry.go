package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/registry"
)

const (
	registryVariable = "PEERLOCK_REGISTRY"
	maxLocation      = 64 << 10

	// idleTime is how long a connection to the database stays open unused. A client reads the registry only
	// to join, and a run may last for days.
	idleTime = 2 * time.Second
)

// A registrySetup is how a client finds a fleet. Its fields are exported because run sends it to another process.
type registrySetup struct {
	Location string // a database's URL, or a directory
	File     string // that holds the location, if that is empty
	Cluster  string
}

func (s *registrySetup) define(f *flags) {
	f.StringVar(&s.Location, f.setting("registry"), "", "the replicas' registry, in place of --peers: "+
		"a postgres:// or mysql:// `URL`, or a directory; only the variable may hold a password")
	f.StringVar(&s.File, f.setting("registry-file"), "", "a `file` with that URL")
	f.StringVar(&s.Cluster, f.setting("cluster"), "", "the cluster's `name` in the database")
}

// choose leaves one way to find the cluster, of the peers, a location and a file. A flag wins over the variables.
func (s *registrySetup) choose(f *flags, peers *string) error {
	if f.given("registry") && mayHoldPassword(s.Location) {
		return usagef("other users can read a command line; give a URL with a password in %s or --registry-file",
			registryVariable)
	}
	byFlag := f.given("peers") || f.given("registry") || f.given("registry-file")
	for name, value := range map[string]*string{"peers": peers, "registry": &s.Location, "registry-file": &s.File} {
		*value = strings.TrimSpace(*value)
		if byFlag && !f.given(name) {
			*value = ""
		}
	}
	if s.File != "" {
		s.Location = "" // as with the secret
	}
	if *peers != "" && s.given() {
		return usagef("both peers and a registry are set; give either --peers or --registry, "+
			"or unset PEERLOCK_PEERS or %s", registryVariable)
	}
	s.Cluster = strings.TrimSpace(s.Cluster)
	return nil
}

func (s *registrySetup) given() bool { return s.Location != "" || s.File != "" }

// open does not connect. Its errors never quote the location, which may be a connection string of any form.
func (s *registrySetup) open() (*reader, error) {
	location, err := s.location()
	if err != nil {
		return nil, fmt.Errorf("can't read the file that --registry-file names: %w", errors.Unwrap(err))
	}
	if !strings.Contains(location, "://") {
		if info, err := os.Stat(location); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("the registry is no directory (%s), and no URL such as %s",
				whyNoDirectory(err), urlForms)
		}
		return &reader{Registry: registry.Dir(location), unknown: "the registry's directory has no cluster; " +
			"give the one that the replicas give registry.Dir"}, nil
	}
	database, err := parseDatabase(location)
	if err != nil {
		return nil, err
	}
	if s.Cluster == "" {
		return nil, errors.New("no cluster is named; set --cluster or PEERLOCK_CLUSTER to the name that the " +
			"replicas give registry.Postgres or registry.MySQL")
	}
	db := sql.OpenDB(database.connector)
	db.SetMaxOpenConns(1)
	db.SetConnMaxIdleTime(idleTime)
	records := database.registry(db, s.Cluster)
	if err := checkArguments(records); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	const unknown = "the registry has no cluster named %q; check --cluster, where case matters, and the URL's database"
	return &reader{Registry: records, db: db, unknown: fmt.Sprintf(unknown, s.Cluster)}, nil
}

// checkArguments returns what a registry's constructor has found wrong, which only a call reports.
func checkArguments(r registry.Registry) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if _, _, err := r.Get(ended, "any"); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// location fails with a [*os.PathError].
func (s *registrySetup) location() (string, error) {
	if s.File == "" {
		return s.Location, nil
	}
	file, err := os.Open(s.File)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxLocation))
	return strings.TrimSpace(string(text)), err
}

func whyNoDirectory(statErr error) string {
	if statErr == nil {
		return "it is a file, which --registry-file takes"
	}
	return errors.Unwrap(statErr).Error() // without the path
}

// A reader is a registry that is only read. It notes whether that has any record of the cluster.
type reader struct {
	registry.Registry
	db      *sql.DB // nil for a directory
	unknown string  // what to say if it has none

	answered, found atomic.Bool
}

func (r *reader) Get(ctx context.Context, key string) ([]byte, string, error) {
	value, version, err := r.Registry.Get(ctx, key)
	if version != "" {
		r.found.Store(true)
	}
	if err == nil {
		r.answered.Store(true)
	}
	return value, version, err
}

func (r *reader) Swap(context.Context, string, string, []byte) (string, error) {
	return "", errors.New("the command only reads the registry")
}

// lacksCluster reports whether the registry answers, and has shown no record. The reader may be nil.
func (r *reader) lacksCluster() bool { return r != nil && r.answered.Load() && !r.found.Load() }

// close says goodbye to the database, which would otherwise log a broken connection. The reader may be nil.
func (r *reader) close() {
	if r != nil && r.db != nil {
		r.db.Close()
	}
}
