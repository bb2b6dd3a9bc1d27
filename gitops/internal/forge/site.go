package forge

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
)

// A Token gives the token for the next request, or nothing for an anonymous one.
type Token func(context.Context) (string, error)

// FixedToken always gives the same token.
func FixedToken(token string) Token {
	return func(context.Context) (string, error) { return token, nil }
}

// A Site is a repository on a forge.
type Site struct {
	URL         *url.URL // of the forge or its API, with no slash at the end
	Owner, Name string
}

// Locate splits the address of a repository's web page. A forgeURL replaces the forge's part.
func Locate(web *url.URL, forgeURL string) (Site, error) {
	parent, name := path.Split(web.Path)
	root, owner := path.Split(strings.TrimSuffix(parent, "/"))
	if owner == "" || name == "" {
		return Site{}, fmt.Errorf("%s is not a repository on a forge: its path must end in OWNER/NAME", web)
	}
	at := &url.URL{Scheme: web.Scheme, Host: web.Host, Path: root}
	if forgeURL != "" {
		var err error
		at, err = url.Parse(strings.TrimSpace(forgeURL))
		if err != nil || at.Host == "" || at.Scheme != "https" && at.Scheme != "http" || strings.ContainsAny(forgeURL, "@?#") {
			// It is not quoted, because it may hold a password.
			return Site{}, errors.New("--forge-url must be an address like https://git.example.com, without credentials")
		}
	}
	at.Path = strings.TrimRight(at.Path, "/")
	return Site{URL: at, Owner: owner, Name: name}, nil
}

// withoutAPI returns the site with the forge's own address, which the operator may have given with the API's path.
func (s Site) withoutAPI(api string) Site {
	root := *s.URL
	root.Path = strings.TrimSuffix(root.Path, api)
	s.URL = &root
	return s
}
