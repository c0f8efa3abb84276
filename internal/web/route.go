package web

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

// An endpoint is what a request asks for. Its value is the last segment of its path.
type endpoint string

const (
	thePage  endpoint = ""
	livez    endpoint = "livez"
	readyz   endpoint = "readyz"
	status   endpoint = "status"
	exported endpoint = "metrics"
	notFound endpoint = "?"
)

// otherProbes are what other servers call their probes. The page's 200 must not pass for an answer.
var otherProbes = []string{
	"health", "healthz", "healthcheck", "healthy", "live", "liveness", "ready", "readiness", "startupz", "ping",
}

// route goes by the end of the path, since the handler may be mounted under any prefix.
func route(r *http.Request) endpoint {
	full := "/" + strings.TrimPrefix(r.URL.Path, "/")
	last, slashed := endpoint(path.Base(full)), strings.HasSuffix(full, "/")
	atMount := full == "/" || isMountPoint(r.Pattern, full)
	byBrowser := strings.Contains(r.Header.Get("Accept"), "text/html")
	switch {
	case last == livez || last == readyz:
		return last
	case !slashed && (last == status || last == exported):
		return last
	case atMount:
		return thePage
	case last == exported:
		return last
	case slices.Contains(otherProbes, strings.ToLower(string(last))):
		return notFound
	case byBrowser:
		return thePage
	case last == status && (r.Pattern != "" || full == "/status/"):
		return last
	case slashed && r.Pattern == "":
		return thePage // only a ServeMux says where the prefix ends, so this may be all prefix
	}
	return notFound
}

// isMountPoint reports whether a path is that of a ServeMux's pattern, and not one beneath it.
// The path may have lost its beginning to [http.StripPrefix].
func isMountPoint(pattern, full string) bool {
	_, pattern, found := strings.Cut(pattern, "/") // after the method and the host
	want, got := strings.Split(pattern, "/"), strings.Split(full[1:], "/")
	if !found || len(got) > len(want) {
		return false
	}
	return slices.EqualFunc(want[len(want)-len(got):], got, func(want, got string) bool {
		if want == "{$}" || strings.HasSuffix(want, "...}") {
			return got == ""
		}
		return want == got || strings.HasPrefix(want, "{")
	})
}
