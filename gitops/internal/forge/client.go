package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	maxRedirects   = 5
	// maxReply is a page of a hundred pull requests with the longest bodies that GitLab takes, and some more.
	maxReply = 128 << 20
)

// newClient returns a client for a forge's API that signs in, waits out rate limits and turns a refusal into an error.
func newClient(site Site, token Token, log *slog.Logger) *http.Client {
	return &http.Client{
		Transport:     strict{site: site, next: patient{next: signedIn{token: token, next: http.DefaultTransport}, log: log}},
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
		reply.Body = http.MaxBytesReader(nil, reply.Body, maxReply)
		_, err = peek(reply)
	}
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return nil, fmt.Errorf("a reply of %s is larger than %d MiB: check --forge-url", request.URL.Host, maxReply>>20)
	} else if err != nil {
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

// call makes a request that the forge's SDK can't. A nil in sends no body.
func call(ctx context.Context, client *http.Client, method, address string, in []byte, out any) error {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(in))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	return json.NewDecoder(reply.Body).Decode(out)
}
