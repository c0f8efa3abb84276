package replica

import (
	"os"

	"golang.org/x/sys/windows/registry"
)

// network names this machine, which has one network, or returns "" if it can't. Machines that were made from
// one image may share the GUID, and others the name.
func network() (kernel, namespace string) {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SOFTWARE\Microsoft\Cryptography`, registry.QUERY_VALUE)
	if err != nil {
		return "", ""
	}
	defer func() { _ = key.Close() }()
	guid, _, guidErr := key.GetStringValue("MachineGuid")
	name, err := os.Hostname()
	if guidErr != nil || err != nil {
		return "", ""
	}
	return guid + "/" + name, ""
}
