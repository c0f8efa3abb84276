package main

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/peerlock/peerlock"
)

// What a command is told through its environment, mostly for the sake of a run inside it.
const (
	tokenVariable = "PEERLOCK_TOKEN"
	// heldVariable lists the holds of the enclosing runs, as TOKEN@ID with spaces.
	heldVariable = "PEERLOCK_HELD"
	// withheldVariable says that an enclosing run took the secret out of the environment.
	withheldVariable = "PEERLOCK_SECRET_WITHHELD"
)

// commandEnv is this process's environment without the secrets and the registry's password, which give full
// control of the cluster, and without what the permit sets.
func commandEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		if strings.EqualFold(name, registryVariable) {
			return mayHoldPassword(value)
		}
		withheld := []string{secretVariable, acceptSecretVariable, tokenVariable, heldVariable}
		return slices.Contains(withheld, strings.ToUpper(name))
	})
	if os.Getenv(secretVariable) != "" && os.Getenv(withheldVariable) == "" {
		env = append(env, withheldVariable+"=1")
	}
	return env
}

func heldEntry(id string, token int64) string {
	return fmt.Sprintf("%d@%s", token, url.QueryEscape(id))
}

func enclosingHolds() []string { return strings.Fields(os.Getenv(heldVariable)) }

// permitEnv returns the variables that describe a hold.
func permitEnv(id string, token int64) []string {
	return []string{
		fmt.Sprintf("%s=%d", tokenVariable, token),
		heldVariable + "=" + strings.Join(append(enclosingHolds(), heldEntry(id, token)), " "),
	}
}

// enclosed reports whether the runs around this one leave it no room. The environment
// alone can't tell: it may have outlived them, or be about another cluster.
func (r lockRequest) enclosed(holders []peerlock.Holder) bool {
	room := max(r.Limit, 1)
	for _, h := range holders {
		if slices.Contains(enclosingHolds(), heldEntry(h.ID, h.Token)) {
			room--
		}
	}
	return room <= 0
}

func enclosingID(id string) bool {
	isOfID := func(entry string) bool { return strings.HasSuffix(entry, "@"+url.QueryEscape(id)) }
	return slices.ContainsFunc(enclosingHolds(), isOfID)
}

// deadlock is the error for a wait that only an enclosing run could end.
func (r lockRequest) deadlock(what string) error {
	status := exitUsage
	if r.Timeout > 0 { // the wait would have ended so
		status = r.BusyStatus
	}
	return failf(status, "deadlock: %s is held by a `peerlock run` that started this one; "+
		"if that does not wait for this one, unset %s", what, heldVariable)
}

// lacksSecret reports whether an enclosing run withheld the secret, and nothing takes its place.
func (c *cluster) lacksSecret() bool {
	return os.Getenv(withheldVariable) != "" && !c.HasSecret() && !c.HasCertificates()
}

// explainWithheld adds that likely cause to a failure to join.
func (c *cluster) explainWithheld(err error) error {
	if err == nil || !c.lacksSecret() {
		return err
	}
	return failf(exitStatus(err), "the `peerlock run` that started this command withheld %s; "+
		"put the secret in a file, and set %[1]s_FILE: %v", secretVariable, err)
}

// nestedRegistryAdvice ends the message of a command that has no way to join, if a run may have withheld that.
func nestedRegistryAdvice() string {
	if len(enclosingHolds()) == 0 {
		return ""
	}
	return fmt.Sprintf("; the `peerlock run` that started this command withholds a %s that has a password, "+
		"so put that in a file, and set %[1]s_FILE", registryVariable)
}
