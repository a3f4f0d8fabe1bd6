package describe

import (
	"slices"
	"strings"

	"github.com/tooltrail/tooltrail/internal/analysis/catalogue"
	"github.com/tooltrail/tooltrail/internal/analysis/shell"
)

var (
	isDestroyingPath = catalogue.Set("destroying-paths")
	isServicePort    = catalogue.Set("service-ports")
)

// request notes what an HTTP client's request does. With no method, a body makes it a POST.
func (s *Step) request(method string, urls []shell.Word, bodies []string) {
	method = strings.ToUpper(method)
	if len(bodies) > 0 || shell.Listed("POST PUT PATCH", method) {
		s.traffic = catalogue.Send
	} else {
		s.traffic = catalogue.Fetch
	}
	if method != "DELETE" && s.traffic != catalogue.Send {
		return
	}
	mutates := slices.ContainsFunc(bodies, destroyingBody)
	for _, w := range urls {
		url := strings.ToLower(s.expand(w))
		if (method == "DELETE" || mutates || destroyingURL(s.expand(w))) && !isOwnProgram(url) {
			s.Effect = deleteResource
		}
	}
}

// destroyingURL reports whether a URL's path or query has a word such as delete, as in /_delete_by_query.
func destroyingURL(url string) bool {
	_, rest, _ := strings.Cut(strings.Replace(url, "://", "", 1), "/")
	for name := range strings.FieldsFuncSeq(rest, func(r rune) bool { return strings.ContainsRune("/?&=.", r) }) {
		if name == "_close" || slices.ContainsFunc(verbParts(name), isDestroyingPath) {
			return true
		}
	}
	return false
}

// destroyingBody knows a GraphQL mutation, a form's Action, and SQL.
func destroyingBody(body string) bool {
	if _, rest, found := strings.Cut(body, "mutation"); found {
		_, rest, _ = strings.Cut(rest, "{")
		return slices.ContainsFunc(verbParts(strings.Trim(before(rest, "("), " \n\\")), isDestroyingPath)
	}
	upper := strings.ToUpper(body[:min(len(body), maxVerb)])
	return anyOf([]string{"ACTION=DELETE*", "DROP TABLE *", "DROP DATABASE *", "TRUNCATE *", "*<DELETE><QUERY>*", `{"DELETE":*`}, upper)
}

// isOwnProgram reports whether a URL is on this machine, and not that of a known service.
func isOwnProgram(url string) bool {
	if _, rest, found := strings.Cut(url, "://"); found {
		url = rest
	}
	address := before(url, "/")
	if host := bareHost(address); !IsLoopback(host) && !strings.HasPrefix(address, ":") {
		return false
	}
	port := address[strings.LastIndexByte(address, ':')+1:]
	return !isServicePort(port) && !slices.ContainsFunc(catalogue.List("service-paths"), func(part string) bool { return strings.Contains(url, part) })
}

// IsLoopback reports whether a host is this machine.
func IsLoopback(host string) bool {
	return host == "localhost" || host == "::1" || host == "0.0.0.0" || strings.HasPrefix(host, "127.") && strings.Trim(host, "0123456789.") == ""
}

// values returns those of the listed options.
func (s *Step) values(options string) (list []string) {
	for _, flag := range s.options.Flags {
		if shell.Listed(options, flag.Name) {
			list = append(list, flag.Value.Value)
		}
	}
	return list
}

// network returns whether the step sends to another machine, fetches from one, or neither.
func (s *Step) network() string {
	switch {
	case len(s.Hosts) > 0 && !slices.ContainsFunc(s.Hosts, func(host string) bool { return !IsLoopback(host) }):
		return ""
	case len(s.Uploads) > 0:
		return catalogue.Send
	case s.traffic == "" && len(s.Hosts) > 0:
		return catalogue.Fetch
	}
	return s.traffic
}
