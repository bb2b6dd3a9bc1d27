package fetch

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

// A registrySession signs in to one registry, for one exchange at a time.
//
// A registry names the server that issues its tokens, and is then shown the token. So that server gets a credential
// only if the operator gave the same one for both; otherwise any registry could collect another's tokens.
type registrySession struct {
	client *Client
	url    *url.URL
	// withheld is the token server that was asked without the registry's credential.
	withheld string
}

func (s *registrySession) repository(reference registry.Reference) *remote.Repository {
	return &remote.Repository{
		Reference: reference,
		PlainHTTP: s.url.Scheme == "http",
		Client: &auth.Client{
			Client:     &http.Client{Transport: s, CheckRedirect: fewRedirects},
			Header:     http.Header{"User-Agent": {"snug"}},
			Cache:      auth.NewCache(),
			Credential: auth.StaticCredential(s.url.Host, s.client.logins.at(s.url)),
		},
	}
}

func fewRedirects(_ *http.Request, via []*http.Request) error {
	if len(via) >= 10 {
		return errors.New("stopped after 10 redirects")
	}
	return nil
}

func (s *registrySession) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" && (s.url.Scheme == "https" || !isLoopback(req.URL.Hostname())) {
		return nil, fmt.Errorf("the registry leads to %s over plain HTTP", req.URL.Host)
	}
	req = req.Clone(req.Context())
	secret := s.client.logins.at(s.url)
	if origin(req.URL) != origin(s.url) && (secret == auth.EmptyCredential || s.client.logins.at(req.URL) != secret) {
		if _, _, ok := req.BasicAuth(); ok || req.Method == http.MethodPost {
			s.withheld = req.URL.Host
		}
		if req.Method == http.MethodPost { // its body holds an identity token
			return nil, refusal{host: req.URL.Host, status: http.StatusUnauthorized}
		}
		req.Header.Del("Authorization")
	}
	return s.client.network.send(req)
}

func isPlainHTTP(err error) bool {
	_, ok := errors.AsType[tls.RecordHeaderError](err)
	return ok
}

// explain words a refusal by what the operator gave, since a registry issues tokens to strangers too.
func (s *registrySession) explain(err error) error {
	refused, ok := errors.AsType[refusal](err)
	reply, isReply := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case isReply:
		refused.status = reply.StatusCode
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		refused.status = http.StatusUnauthorized
	case isPlainHTTP(err):
		return fmt.Errorf("%s doesn't speak HTTPS, which a registry on another machine must", s.url.Host)
	case !ok || isBusy(refused.status):
		return err
	}
	if s.withheld != "" {
		return fmt.Errorf("%s signs in at %s: if you trust that host, give it the same credentials in --registry-config", s.url.Host, s.withheld)
	}
	return refusal{host: s.url.Host, status: refused.status, signedIn: s.client.logins.at(s.url) != auth.EmptyCredential}
}
