package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// errBadURL doesn't quote the URL, since a password in one that doesn't parse can be anywhere.
var errBadURL = errors.New("the address is malformed")

// A site is an HTTP address that a manifest names. As a transport it gives each request, a redirected one too, the
// credential of that request's own origin and no other.
type site struct {
	client *Client
	url    *url.URL      // without the user
	user   *url.Userinfo // from the manifest
}

func (c *Client) site(address string) (site, error) {
	parsed, err := url.Parse(address)
	switch {
	case err != nil:
		return site{}, errBadURL
	case parsed.Scheme != "https" && parsed.Scheme != "http":
		return site{}, errors.New("the address must begin with https:// or http://")
	case parsed.Host == "":
		return site{}, errBadURL
	}
	s := site{client: c, url: parsed, user: parsed.User}
	parsed.User, parsed.Fragment = nil, ""
	return s, nil
}

func (s site) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Response != nil {
		if err := checkRedirect(req.Response.Request.URL, req.URL); err != nil {
			return nil, err
		}
	}
	req = req.Clone(req.Context())
	switch secret := s.client.logins.at(req.URL); {
	case secret.AccessToken != "":
		req.Header.Set("Authorization", "Bearer "+secret.AccessToken)
	case secret.Password != "":
		req.SetBasicAuth(secret.Username, secret.Password)
	case s.user != nil && origin(req.URL) == origin(s.url):
		password, _ := s.user.Password()
		req.SetBasicAuth(s.user.Username(), password)
	}
	reply, err := s.client.network.send(req)
	if err != nil || reply.StatusCode != http.StatusUnauthorized {
		return reply, err
	}
	err = refuse(req, reply)
	secure := &url.URL{Scheme: "https", Host: req.URL.Host}
	if s.client.logins.at(req.URL) != s.client.logins.at(secure) && req.Header.Get("Authorization") == "" {
		return nil, fmt.Errorf("%w: to send them unencrypted, their key must be http://%s", err, req.URL.Host)
	}
	return nil, err
}

func checkRedirect(from, to *url.URL) error {
	switch {
	case to.Scheme != "https" && to.Scheme != "http":
		return fmt.Errorf("%s redirects to an address that is neither HTTPS nor HTTP", from.Host)
	case to.Scheme == "http" && from.Scheme == "https":
		return fmt.Errorf("%s redirects from HTTPS to plain HTTP", from.Host)
	}
	return nil
}

func (s site) read(ctx context.Context, address *url.URL) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, errBadURL
	}
	req.Header.Set("User-Agent", "snug")
	reply, err := (&http.Client{Transport: s}).Do(req)
	if err != nil {
		return nil, plain(err)
	}
	defer reply.Body.Close()
	return io.ReadAll(reply.Body)
}
