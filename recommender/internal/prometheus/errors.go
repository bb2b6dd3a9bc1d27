package prometheus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
)

var errRedirect = errors.New("it redirects, perhaps to a login page; give the address of the API itself")

// tooMuch reports whether a query might pass if it asked for less.
func tooMuch(err error) bool {
	refusal, ok := errors.AsType[*v1.Error](err)
	if !ok {
		return tooLong(err)
	}
	// VictoriaMetrics gives the status as the type.
	return refusal.Type == v1.ErrExec || refusal.Type == v1.ErrTimeout || refusal.Type == "422" || strings.HasSuffix(refusal.Msg, ": 422") ||
		refusal.Type == v1.ErrBadData && strings.Contains(refusal.Msg, "exceed") ||
		refusal.Type == v1.ErrServer && (strings.Contains(refusal.Detail, `"timeout"`) || strings.HasSuffix(refusal.Msg, ": 504"))
}

func tooLong(err error) bool {
	_, ok := errors.AsType[*http.MaxBytesError](err)
	return ok
}

// explain names the server, and the remedy where there is a usual one.
func (c *Client) explain(err error) error {
	if tooLong(err) {
		return fmt.Errorf("%s: a reply is larger than %d MiB; check the address, or narrow the run with --workload", c.name, maxReply>>20)
	}
	remedy := ""
	if transport, ok := errors.AsType[*url.Error](err); ok {
		// Its own message repeats the whole query.
		err = transport.Err
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			remedy = "; give its CA with --prometheus-ca-file"
		} else if !errors.Is(err, errRedirect) && !errors.Is(err, context.Canceled) {
			remedy = "; check the address and the network"
		}
	}
	if refusal, ok := errors.AsType[*v1.Error](err); ok {
		switch status := strings.TrimPrefix(refusal.Msg, "client error: "); {
		case status == "401" || status == "403":
			remedy = "; check the token, user and tenant, or for a Service the verb get on services/proxy"
		case status == "404" || refusal.Type == v1.ErrBadResponse:
			remedy = "; the address should be the part before /api/v1, such as http://mimir/prometheus"
		case tooMuch(err):
			remedy = "; narrow the run with --workload, or raise the server's limits"
		case refusal.Type == v1.ErrServer:
			remedy = "; check that it is up, and try again"
		}
	}
	return fmt.Errorf("%s: %w%s", c.name, err, remedy)
}
