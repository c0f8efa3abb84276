//go:build unix

package web_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/test/testproc"
)

// A browser is one tab of a headless Chromium, driven by the DevTools protocol over a pair of
// pipes: JSON messages, each ended by a zero byte.
type browser struct {
	t       *testing.T
	in      *os.File
	out     *bufio.Reader
	serial  int
	session string

	showing string // the URL of the tab's document
	loaded  bool   // and whether that has finished loading

	requests []string // every URL that a page has asked for
	logged   []string // errors, such as those of the content security policy
}

type params map[string]any

func newBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		if os.Getenv("TEST_SERVERS_REQUIRED") != "" {
			t.Fatal(err)
		}
		t.Skip("this test needs chromium on PATH")
	}
	commands, in, err := os.Pipe()
	check(t, err)
	out, replies, err := os.Pipe()
	check(t, err)
	check(t, out.SetReadDeadline(time.Now().Add(2*testproc.Patience)))

	// It can resolve no name, so it reaches nothing but the test's own server.
	cmd := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(),
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--hide-scrollbars",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // without which it refuses to run as root
	}
	cmd.ExtraFiles = []*os.File{commands, replies}
	process := testproc.Start(t, cmd)
	commands.Close()
	replies.Close()
	t.Cleanup(func() {
		in.Close() // which ends it
		process.Wait()
		out.Close()
	})

	b := &browser{t: t, in: in, out: bufio.NewReader(out)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Network", "Log"} {
		b.call(domain+".enable", nil, nil)
	}
	return b
}

type message struct {
	ID     int
	Method string
	Result json.RawMessage
	Error  *struct{ Message string }
	Params struct {
		Request struct{ URL string }
		Entry   struct{ Text string }
		Frame   struct{ URL string }
	}
}

func (b *browser) next() (m message) {
	b.t.Helper()
	text, err := b.out.ReadBytes(0)
	check(b.t, err)
	check(b.t, json.Unmarshal(text[:len(text)-1], &m))
	switch m.Method {
	case "Page.frameNavigated":
		b.showing, b.loaded = m.Params.Frame.URL, false
	case "Page.loadEventFired":
		b.loaded = true
	case "Network.requestWillBeSent":
		b.requests = append(b.requests, m.Params.Request.URL)
	case "Log.entryAdded":
		b.logged = append(b.logged, m.Params.Entry.Text)
	}
	return m
}

func (b *browser) call(method string, p params, result any) {
	b.t.Helper()
	b.serial++
	text, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
	}{b.serial, b.session, method, p})
	check(b.t, err)
	_, err = b.in.Write(append(text, 0))
	check(b.t, err)
	m := b.next()
	for m.ID != b.serial {
		m = b.next()
	}
	if m.Error != nil {
		b.t.Fatalf("%s: %s", method, m.Error.Message)
	}
	if result != nil {
		check(b.t, json.Unmarshal(m.Result, result))
	}
}

// eval returns the value of a JavaScript expression, as fmt prints it.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", params{"expression": expression, "returnByValue": true}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
	return fmt.Sprint(reply.Result.Value)
}

// load calls act, and waits until that has made the tab load a new document from url. It goes by the
// browser's events alone, since a script that is evaluated during a navigation may fail, or see the old document.
func (b *browser) load(url string, act func()) {
	b.t.Helper()
	b.showing = ""
	act()
	for b.showing != url || !b.loaded {
		b.next()
	}
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.load(url, func() { b.call("Page.navigate", params{"url": url}, nil) })
}

// click follows a link, once the script that finds it has returned.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`{ const link = document.querySelector(%q); setTimeout(() => link.click()) }`, selector))
}

// passTime moves the tab's clock on, which then stands still.
func (b *browser) passTime(d time.Duration) {
	b.t.Helper()
	budget := params{"policy": "pauseIfNetworkFetchesPending", "budget": d.Milliseconds()}
	b.call("Emulation.setVirtualTimePolicy", budget, nil)
}

// submit types into the element that has the focus, and presses Enter.
func (b *browser) submit(text string) {
	b.t.Helper()
	b.call("Input.insertText", params{"text": text}, nil)
	enter := params{"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13}
	b.call("Input.dispatchKeyEvent", enter, nil)
}

func (b *browser) emulate(width, height int, scheme string) {
	b.t.Helper()
	screen := params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}
	b.call("Emulation.setDeviceMetricsOverride", screen, nil)
	features := []params{{"name": "prefers-color-scheme", "value": scheme}}
	b.call("Emulation.setEmulatedMedia", params{"features": features}, nil)
}

func (b *browser) screenshot(path string) {
	b.t.Helper()
	var png struct{ Data []byte }
	b.call("Page.captureScreenshot", nil, &png)
	check(b.t, os.WriteFile(path, png.Data, 0o666))
}
