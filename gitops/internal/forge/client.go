package forge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	maxRedirects   = 5
	maxMessage     = 300
	tokenSource    = "SNUG_TOKEN or --token-file"
)

// newClient returns a client for a forge's API that signs in and waits out rate limits.
func newClient(token Token, log *slog.Logger) *http.Client {
	return &http.Client{
		Transport:     patient{next: signedIn{token: token, next: http.DefaultTransport}, log: log},
		CheckRedirect: stayHome,
	}
}

// stayHome follows a renamed repository, but never takes the token to another origin, nor lets a write become a read.
func stayHome(next *http.Request, via []*http.Request) error {
	first := via[0]
	if next.URL.Scheme == first.URL.Scheme && next.URL.Host == first.URL.Host && next.Method == first.Method && len(via) <= maxRedirects {
		return nil
	}
	target := url.URL{Scheme: next.URL.Scheme, Host: next.URL.Host, Path: next.URL.Path}
	return fmt.Errorf("%s://%s redirects to %s: if that is right, give the new address in --repo or --forge-url", first.URL.Scheme, first.URL.Host, &target)
}

// signedIn sends one request with the current token, and reads the whole reply within the timeout.
type signedIn struct {
	token Token
	next  http.RoundTripper
}

func (s signedIn) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := s.token(request.Context())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	request = request.Clone(ctx)
	request.Header.Set("User-Agent", "snug")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := s.next.RoundTrip(request)
	if err == nil {
		_, err = peek(reply)
	}
	if err != nil {
		return nil, fmt.Errorf("can't reach %s://%s: %w: check the network and --forge-url", request.URL.Scheme, request.URL.Host, err)
	}
	return reply, nil
}

// peek reads a reply's body and leaves it to be read again.
func peek(reply *http.Response) ([]byte, error) {
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

// explain gives a failed request an error that names the address and the remedy. The status is zero without a reply.
func (s Site) explain(err error, status int, message string) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err // the client's own, which say enough
	}
	message, _, _ = strings.Cut(strings.TrimSpace(message), "\n")
	switch {
	case status == 0:
		return fmt.Errorf("%s: %w", s.URL, err)
	case status == http.StatusUnauthorized: // Gitea's message can quote the token
		return fmt.Errorf("%s refused the token, or got none: check %s", s.URL, tokenSource)
	case status == http.StatusForbidden:
		return fmt.Errorf("%s denied access (%.*s): the token in %s, or the App, must be allowed to write pull requests in %s/%s",
			s.URL, maxMessage, message, tokenSource, s.Owner, s.Name)
	case status == http.StatusNotFound:
		return fmt.Errorf("%s can't find it in %s/%s: check --forge and --forge-url, that pull requests are turned on, and that the token in %s may see them",
			s.URL, s.Owner, s.Name, tokenSource)
	case status < http.StatusMultipleChoices:
		return fmt.Errorf("%s doesn't answer as the forge's API does: check --forge and --forge-url", s.URL)
	}
	return fmt.Errorf("%s answered %d %s: %.*s", s.URL, status, http.StatusText(status), maxMessage, message)
}
