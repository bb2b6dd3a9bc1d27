package git

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
)

// An Address says where a repository is. It prints without credentials.
type Address struct {
	Scheme   string // file for a folder
	Host     string // in lower case, without the port
	Path     string
	Password string // from an HTTP URL

	user string
	port int
	text string
}

// remote matches a scheme, or the short form of SSH: a colon before any slash. One letter is a Windows drive.
var remote = regexp.MustCompile(`^[^/\\:]{2,}:`)

// IsURL reports whether a repository is named by a URL and not a folder.
func IsURL(repo string) bool {
	_, err := os.Stat(repo)
	return err != nil && remote.MatchString(repo)
}

// errBadURL doesn't quote the URL, since a password in one that doesn't parse can be anywhere.
var errBadURL = errors.New("the repository's URL is malformed: write it like https://host/owner/name or " +
	"git@host:owner/name, and give the token in SNUG_TOKEN or --token-file")

// ParseAddress reads a URL or the path of a folder.
func ParseAddress(repo string) (Address, error) {
	if !IsURL(repo) {
		return Address{Scheme: "file", Path: repo, text: repo}, nil
	}
	e, err := transport.NewEndpoint(strings.TrimRight(strings.TrimSpace(repo), "/"))
	if err != nil {
		return Address{}, errBadURL
	}
	if e.Protocol == "file" {
		return Address{Scheme: "file", Path: e.Path, text: e.Path}, nil
	}
	if e.Host == "" || e.Path == "" || strings.ContainsAny(e.Path, "@?#") {
		return Address{}, errBadURL
	}
	a := Address{Scheme: e.Protocol, Host: strings.ToLower(e.Host), Path: e.Path, port: e.Port}
	switch e.Protocol {
	case "https", "http":
		if a.Password = cmp.Or(e.Password, e.User); e.Password != "" { // a token may stand alone before the @
			a.user = e.User
		}
		e.User, e.Password = "", ""
		a.text = e.String()
	case "ssh":
		a.user, e.Password = e.User, ""
		if a.text = e.String(); !strings.Contains(repo, "://") {
			a.text = strings.TrimSpace(repo) // the long form can't say that a path is relative
		}
	default:
		e.User, e.Password = "", ""
		a.text = e.String()
	}
	return a, nil
}

func (a Address) String() string { return a.text }

// IsFolder reports whether the repository is on this machine.
func (a Address) IsFolder() bool { return a.Scheme == "file" }

// Web returns the likely address of the repository's web page.
func (a Address) Web() *url.URL {
	web := &url.URL{Scheme: a.Scheme, Host: a.Host, Path: "/" + strings.TrimSuffix(strings.Trim(a.Path, "/"), ".git")}
	if a.Scheme == "ssh" {
		web.Scheme = "https"
	} else if a.port != 0 {
		web.Host = fmt.Sprintf("%s:%d", a.Host, a.port)
	}
	return web
}
