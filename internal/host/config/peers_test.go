package config

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/peerlock/peerlock/internal/base/view"
)

func checkPrintable(t *testing.T, text string) {
	t.Helper()
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Errorf("%q is not safe to print", text)
	}
}

// A list that is accepted comes out in one spelling, which reads back the same.
func FuzzPeers(f *testing.F) {
	for _, list := range []string{
		"a=host-a:7400,b=host-b:7400", " b = HOST:07400 ,\n a=[0:0::1]:1,", "host:1 [::ffff:10.0.0.1]:2",
		"", "=", "a=", "a=:1", "a=h:0", "a=h:1,a=g:1", "a=h:1,b=H:1", "a=[fe80::1%eth0]:1", "a=http://h:1",
		"\x1b[2J=h:1", "a=\xff:1",
	} {
		f.Add(list, false)
		f.Add(list, true)
	}
	f.Fuzz(func(t *testing.T, list string, client bool) {
		peers, err := parsePeers([]string{list}, client)
		if err != nil {
			checkPrintable(t, err.Error())
			return
		}
		var entries []string
		for i, m := range peers {
			if len(m.ID) > view.MaxID || m.ID == "" && !client || i > 0 && m.ID != "" && peers[i-1].ID >= m.ID {
				t.Errorf("the IDs of %+v are not valid, distinct and in order", peers)
			}
			checkPrintable(t, m.ID+m.Addr)
			entries = append(entries, strings.TrimPrefix(m.ID+"="+m.Addr, "="))
		}
		if again, err := parsePeers(entries, client); err != nil || !slices.Equal(again, peers) {
			t.Errorf("%q reads back as %+v, %v", entries, again, err)
		}
	})
}
