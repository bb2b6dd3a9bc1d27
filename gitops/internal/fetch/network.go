package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"oras.land/oras-go/v2/registry/remote/retry"
)

var errForbidden = errors.New("snug doesn't connect to link-local or metadata addresses")

// metadata has the addresses of clouds' metadata services that are not link-local: Amazon's, Google's and Alibaba's.
var metadata = []netip.Addr{
	netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd20:ce::254"), netip.MustParseAddr("100.100.100.200"),
}

// checkHost refuses the addresses at which a cloud hands out a machine's credentials. It lets any name pass.
func checkHost(host string) error {
	ip, _ := netip.ParseAddr(host)
	if ip = ip.Unmap().WithZone(""); ip.IsLinkLocalUnicast() || ip.IsLinkLocalMulticast() || slices.Contains(metadata, ip) {
		return fmt.Errorf("%w, such as %s", errForbidden, ip)
	}
	return nil
}

// checkDial sees the address that a name has resolved to.
func checkDial(_, address string, _ syscall.RawConn) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	return checkHost(host)
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// A network carries every HTTP request of a run, within the limits.
type network struct {
	transport http.RoundTripper
	down      sync.Map // the outage of each origin that has failed
}

func newNetwork(silence time.Duration) *network {
	dialer := &net.Dialer{Timeout: maxConnect, Control: checkDial}
	direct := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSHandshakeTimeout: maxConnect,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{Conn: conn, silence: silence}, nil
		},
	}
	policy := &retry.GenericPolicy{Retryable: worthRetrying, Backoff: retry.DefaultBackoff, MaxWait: 3 * time.Second, MaxRetry: 2}
	return &network{transport: &retry.Transport{Base: direct, Policy: func() retry.Policy { return policy }}}
}

func worthRetrying(reply *http.Response, err error) (bool, error) {
	if err != nil {
		return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET), nil
	}
	return isBusy(reply.StatusCode), nil
}

func isBusy(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// send makes a request, and turns a bad status into an error, but for 401, which may be a challenge.
func (n *network) send(req *http.Request) (*http.Response, error) {
	if err := checkHost(req.URL.Hostname()); err != nil { // a proxy would do the dialling
		return nil, err
	}
	if err := n.failure(origin(req.URL)); err != nil {
		return nil, err
	}
	req.Header.Del("Referer") // it would show one server's query to the next
	reply, err := n.transport.RoundTrip(req)
	if errors.Is(err, errForbidden) {
		return nil, err
	} else if err != nil {
		return nil, n.fail(req.Context(), origin(req.URL), fmt.Errorf("can't reach %s: %w", req.URL.Host, err))
	}
	if reply.StatusCode < http.StatusBadRequest || reply.StatusCode == http.StatusUnauthorized {
		if req.Method == http.MethodGet { // a pack comes by POST, and has its own limit
			reply.Body = http.MaxBytesReader(nil, reply.Body, maxReply)
		}
		reply.Body = watchedBody{ReadCloser: reply.Body, network: n, request: req}
		return reply, nil
	}
	err = refuse(req, reply)
	switch {
	case reply.StatusCode == http.StatusTooManyRequests:
		return nil, n.fail(req.Context(), origin(req.URL), err)
	case isBusy(reply.StatusCode): // the host's other repositories may be well
		return nil, outage{err}
	}
	return nil, err
}

func refuse(req *http.Request, reply *http.Response) error {
	reply.Body.Close()
	return refusal{host: req.URL.Host, status: reply.StatusCode, signedIn: req.Header.Get("Authorization") != ""}
}

// fail gives an origin up for the rest of the run, unless it is the caller who gave up.
func (n *network) fail(ctx context.Context, origin string, err error) error {
	if _, late := errors.AsType[outage](context.Cause(ctx)); late || ctx.Err() == nil {
		n.down.Store(origin, outage{err})
	}
	return outage{err}
}

func (n *network) failure(origin string) error {
	if err, ok := n.down.Load(origin); ok {
		return err.(outage)
	}
	return nil
}

// An impatientConn fails when its peer falls silent.
type impatientConn struct {
	net.Conn
	silence time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence)) // fails only once closed, as the read then does
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence))
	return c.Conn.Write(p)
}

// A watchedBody words the ways in which a reply can end early.
type watchedBody struct {
	io.ReadCloser
	network *network
	request *http.Request
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return n, tooLarge("the reply", large.Limit)
	}
	err = fmt.Errorf("the reply of %s broke off: %w", b.request.URL.Host, err)
	if cause, ok := errors.AsType[net.Error](err); ok && cause.Timeout() {
		return n, b.network.fail(b.request.Context(), origin(b.request.URL), err)
	}
	return n, outage{err}
}
