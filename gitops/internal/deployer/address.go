package deployer

import (
	"path"
	"regexp"
	"strings"
)

// An address is what all spellings of a repository's URL share.
type address struct {
	host, path string
	// port is kept for HTTP only: one server has another for SSH.
	port string
}

var (
	scheme = regexp.MustCompile(`^(?:git::)?(?:([a-z+]+)://|(https?|ssh)(?::/|//))?`)
	parts  = regexp.MustCompile(`^([^/:]*)(?::(\d+)(?:/|$))?[:/]*([^?#]*)`)
	// Some forges answer SSH on a host of its own, and put a word in the path for one of the protocols.
	hostPrefix = regexp.MustCompile(`^(?:www|ssh|altssh)\.`)
	pathWords  = strings.NewReplacer("dev.azure.com/v3/", "dev.azure.com/", "/_git/", "/")
)

// parseAddress takes what net/url refuses, such as ssh://git@host:owner/name. A folder has no host.
func parseAddress(url string) address {
	url = strings.ToLower(strings.TrimSpace(url))
	prefix := scheme.FindStringSubmatch(url)
	protocol, rest := prefix[1]+prefix[2], url[len(prefix[0]):]
	if protocol == "file" || strings.HasPrefix(rest, "/") || strings.HasPrefix(rest, ".") {
		return address{}
	}
	// A password may hold any character, a slash too.
	match := parts.FindStringSubmatch(rest[strings.LastIndex(rest, "@")+1:])
	whole := pathWords.Replace(path.Join(hostPrefix.ReplaceAllString(match[1], ""), match[3]))
	var a address
	a.host, a.path, _ = strings.Cut(strings.TrimSuffix(whole, ".git"), "/")
	if a.path = strings.TrimPrefix(a.path, "scm/"); strings.HasPrefix(protocol, "http") {
		a.port = match[2]
	}
	return a
}

// Repository names a repository in a message, without credentials.
func Repository(url string) string {
	a := parseAddress(url)
	if a.host == "" {
		return "another repository"
	}
	return path.Join(a.host, a.path)
}

// Here reports whether a URL is this repository. Where either URL says nothing, the answer is otherwise.
func (s *Site) Here(url string, otherwise bool) bool {
	if s.origin.host == "" || url == "" {
		return otherwise
	}
	a := parseAddress(url)
	return a.host == s.origin.host && a.path == s.origin.path && (a.port == s.origin.port || a.port == "" || s.origin.port == "")
}
