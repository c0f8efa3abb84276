package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/base/catalog"
	"github.com/peerlock/peerlock/internal/base/view"
	"github.com/peerlock/peerlock/internal/host/credentials"
)

// A Setup is the options that people give as text, in the command's flags or in variables.
// A zero field was not given.
type Setup struct {
	ID, Peers, Listen, DataDir string
	TTL                        time.Duration
	Algorithm, Election        string
	Replicas, VirtualNodes     int
	Security

	saidSecure bool // Insecure was given as false
}

// Security is how a Setup protects connections.
type Security struct {
	credentials.Source
	Insecure bool
}

// NewSetup returns a Setup with the secrets of the environment. They have no flags,
// because other users can read a command line.
func NewSetup() (s Setup) {
	s.Secret, s.AcceptSecret = os.Getenv(credentials.SecretVariable), os.Getenv(credentials.AcceptSecretVariable)
	return s
}

// Flags returns the flags that fill s in: a client's, and a member's besides if member is set.
func (s *Setup) Flags(member bool) *flag.FlagSet {
	f := new(flag.FlagSet)
	f.StringVar(&s.Peers, "peers", "", "the members, as a `list` of id=host:port with commas; only serve needs the IDs")
	f.Var((*lease)(&s.TTL), "ttl", "this node's lease: the `time` for which its locks outlive it")
	f.StringVar(&s.SecretFile, "secret-file", "", "a `file` with the cluster's secret; "+
		"or put the secret itself in "+credentials.SecretVariable)
	f.StringVar(&s.AcceptSecretFile, "accept-secret-file", "",
		"a `file` with a second secret to accept during a change; or put it in "+credentials.AcceptSecretVariable)
	f.StringVar(&s.TLSCert, "tls-cert", "", "a PEM `file` with this node's certificate, in place of a secret")
	f.StringVar(&s.TLSKey, "tls-key", "", "a PEM `file` with that certificate's key")
	f.StringVar(&s.TLSCA, "tls-ca", "", "a PEM `file` with the authority that signs the nodes' certificates")
	f.BoolFunc("insecure", "allow plain TCP off loopback, where anyone who reaches a member controls the cluster",
		s.setInsecure)
	if member {
		f.StringVar(&s.ID, "id", "", "this member's `ID` in the peer list (default the host name)")
		f.StringVar(&s.Listen, "listen", "", "the `address` to listen on (default from the peer list)")
		f.StringVar(&s.DataDir, "data-dir", "", "the `directory` for this member's votes")
		f.Func("algorithm", "the lock algorithm's `name`: lin (the default), centralized, "+
			"ricart-agrawala or token-ring", choose(catalog.AlgorithmNames, &s.Algorithm))
		f.Func("election", "the election's `name`: bully (the default), ring, ring-max or chang-roberts",
			choose(catalog.ElectionNames, &s.Election))
		f.Func("replicas", "the `number` of coordinators for each name under lin (default the cluster's)",
			count(&s.Replicas))
		f.Func("virtual-nodes", "each member's `number` of points on the hash ring (default the cluster's)",
			count(&s.VirtualNodes))
	}
	return f
}

func (s *Setup) setInsecure(text string) (err error) {
	s.Insecure, err = strconv.ParseBool(text)
	s.saidSecure = !s.Insecure
	return err
}

// Apply replaces those options that s gives.
func (s *Setup) Apply(o *Options) {
	o.ID, o.Listen = cmp.Or(s.ID, o.ID), cmp.Or(s.Listen, o.Listen)
	o.DataDir, o.TTL = cmp.Or(s.DataDir, o.DataDir), cmp.Or(s.TTL, o.TTL)
	o.Algorithm, o.Election = cmp.Or(s.Algorithm, o.Algorithm), cmp.Or(s.Election, o.Election)
	if s.Peers != "" {
		o.PeerLists = []string{s.Peers}
	}
	if s.Replicas != 0 {
		o.Replicas = &s.Replicas
	}
	if s.VirtualNodes != 0 {
		o.VirtualNodes = &s.VirtualNodes
	}
	if s.Security != (Security{}) {
		o.Security, o.Secrets, o.UseTLS, o.Insecure = s.Security, nil, false, false
	}
	o.Insecure = o.Insecure && !s.saidSecure
}

// FromEnv applies the variables of a member's flags.
func FromEnv(o *Options) {
	s := NewSetup()
	s.Flags(true).VisitAll(func(f *flag.Flag) { o.envErr = errors.Join(o.envErr, ReadVariable(f)) })
	s.Apply(o)
	o.fromEnv = true
}

// nameVariables adds the variables to advice that names options.
var nameVariables = strings.NewReplacer(
	"WithID", "PEERLOCK_ID or WithID",
	"WithPeers", "PEERLOCK_PEERS or WithPeers",
	"WithListen", "PEERLOCK_LISTEN or WithListen",
	"WithDataDir", "PEERLOCK_DATA_DIR or WithDataDir",
	"WithTTL", "PEERLOCK_TTL or WithTTL",
	"WithReplicas", "PEERLOCK_REPLICAS or WithReplicas",
	"WithVirtualNodes", "PEERLOCK_VIRTUAL_NODES or WithVirtualNodes",
	"WithSecret", "WithSecret (PEERLOCK_SECRET)",
	"WithTLS", "WithTLS (PEERLOCK_TLS_CERT)",
	"WithInsecure", "WithInsecure (PEERLOCK_INSECURE)",
)

// Variable returns the name of a flag's variable.
func Variable(flagName string) string {
	return "PEERLOCK_" + strings.ToUpper(strings.ReplaceAll(flagName, "-", "_"))
}

// ReadVariable sets a flag from its variable, unless that is empty.
func ReadVariable(f *flag.Flag) error {
	value := strings.TrimSpace(os.Getenv(Variable(f.Name)))
	if value == "" {
		return nil
	}
	err := f.Value.Set(value)
	if err == nil {
		return nil
	}
	if _, isSwitch := f.Value.(interface{ IsBoolFlag() bool }); isSwitch {
		err = errors.New("give true or false")
	}
	return fmt.Errorf("invalid value %q in %s: %w", value, Variable(f.Name), err)
}

func choose(choices catalog.Choices, into *string) func(string) error {
	return func(text string) error {
		var i int
		err := choices.Parse(text, &i)
		*into = choices.Name(i)
		return err
	}
}

func count(into *int) func(string) error {
	return func(text string) (err error) {
		if *into, err = strconv.Atoi(strings.TrimSpace(text)); err != nil {
			return errors.New("give a whole number")
		}
		return nil
	}
}

// A Duration is a flag's value that takes a bare number as seconds, as flock does.
type Duration time.Duration

// String implements [flag.Value].
func (d *Duration) String() string { return time.Duration(*d).String() }

// Set implements [flag.Value].
func (d *Duration) Set(text string) error {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 {
		return errors.New("give a duration such as 500ms, 30s or 2m")
	}
	*d = Duration(value)
	return nil
}

// A lease is a Duration for which a large bare number is refused. It is likely
// meant as milliseconds, and a dead node with a long lease can hold up all others.
type lease Duration

func (l *lease) String() string { return (*Duration)(l).String() }

func (l *lease) Set(text string) error {
	if seconds, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && seconds >= 100 {
		return fmt.Errorf("give a unit, as in %vms or %[1]vs", seconds)
	}
	err := (*Duration)(l).Set(text)
	if err == nil && *l == 0 {
		return fmt.Errorf("give at least %v, such as 5s", view.MinTTL)
	}
	return err
}
