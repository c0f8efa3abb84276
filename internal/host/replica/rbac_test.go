package replica

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/peerlock/peerlock/internal/host/jobstore"
)

// The manifest lets pods create no Secret, so a key that it lacks could never be written.
func TestTheKubernetesManifestNamesExactlyTheKeys(t *testing.T) {
	manifest, err := os.ReadFile("../../../contrib/kubernetes/rbac.yaml")
	if os.IsNotExist(err) {
		t.Skip("contrib/kubernetes is a module of its own, which a download of this one leaves out")
	} else if err != nil {
		t.Fatal(err)
	}
	want := slices.Concat(slotKeys[:], []string{secretKey}, jobstore.Keys())
	key := regexp.MustCompile(`peerlock\.billing\.([\w-]+)`)
	for what, lines := range map[string]string{"grants": `resourceNames: \[[^]]*`, "makes": `kind: Secret,.*`} {
		var keys []string
		for _, line := range regexp.MustCompile(lines).FindAllString(string(manifest), -1) {
			for _, match := range key.FindAllStringSubmatch(line, -1) {
				keys = append(keys, match[1])
			}
		}
		if !slices.Equal(keys, want) {
			t.Errorf("it %s %q, want %q", what, keys, want)
		}
	}
}
